import { z } from "zod";

export type Range = [lower: number, upper: number];

/** Bounds every quantity, so that its square is still finite. */
const MAX_MAGNITUDE = 1e6;

export const quantity = z.number().min(-MAX_MAGNITUDE).max(MAX_MAGNITUDE);
export const positive = z.number().positive().max(MAX_MAGNITUDE);

/** An array, not a tuple: several MCP clients cannot read `prefixItems`. */
export function fixedArray<T extends number[]>(length: T["length"], item: z.ZodNumber = quantity): z.ZodType<T, T> {
  return z.array(item).length(length) as unknown as z.ZodType<T, T>;
}

export const identifier = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use up to 64 letters, digits, '_', '.' or '-', starting with a letter or digit");

/** Use as a bound's message, so that exceeding it gives a `limit` error instead of `invalid_argument`. */
export const OVER_LIMIT = "over the limit";

/**
 * A JSON Schema for agents to read. It omits bounds that no real value comes near, and `$schema`, which some clients
 * reject.
 */
export function briefJsonSchema(schema: z.ZodType): object {
  const { $schema: _, ...brief } = z.toJSONSchema(schema, {
    io: "input",
    override: ({ jsonSchema }) => {
      if ((jsonSchema.minimum ?? 0) <= -MAX_MAGNITUDE) delete jsonSchema.minimum;
      if ((jsonSchema.maximum ?? 0) >= MAX_MAGNITUDE) delete jsonSchema.maximum;
      delete jsonSchema.propertyNames;
    },
  });
  return brief;
}

/** Many clients give up on a call after 60 s. */
const MAX_WAIT_S = 45;

/** The schema of a tool's `wait` argument. */
export function waitSeconds(
  byDefault: boolean,
): z.ZodPipe<z.ZodDefault<z.ZodUnion<readonly [z.ZodBoolean, z.ZodNumber]>>, z.ZodTransform<number>> {
  return z
    .union([z.boolean(), z.number().min(0)])
    .default(byDefault)
    .describe(`Seconds to wait, or true for the maximum, which is ${MAX_WAIT_S}.`)
    .transform((wait) => Math.min(MAX_WAIT_S, wait === true ? MAX_WAIT_S : Number(wait)));
}

/** A xacro file's arguments, by name. */
export const modelArgs = z.record(z.string().max(200), z.union([z.string().max(4096), z.number(), z.boolean()]));
