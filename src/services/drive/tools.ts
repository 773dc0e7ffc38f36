import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { toolsOf } from "../../platform/access/tool.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { OVER_LIMIT } from "../../platform/schemas.ts";
import { type Drive, drivePath } from "./drive.ts";

const tool = toolsOf<{ drive: Drive }>("drive", ["api"]);

export const DRIVE = { on: "account:self", verb: "drive" } as const;
const path = drivePath.describe("Such as reports/run.html.");
const encoding = z.enum(["utf8", "base64"]);

/** A UTF-8 byte of the form 10xxxxxx is the middle of a character. */
function characterStart(bytes: Buffer, at: number): number {
  return (bytes[at] & 0xc0) === 0x80 ? characterStart(bytes, at - 1) : at;
}

export const driveTools = [
  tool({
    name: "list_drive",
    description: "Lists your private files by path, and how much of your quota they use.",
    input: z.strictObject({
      path: drivePath.default("").describe("Only those under this folder."),
      after: z.string().default("").describe("The `next` of the page before."),
      limit: z.int().min(1).max(1000, OVER_LIMIT).default(100),
    }),
    output: z.object({
      files: z.array(z.object({ path: z.string(), size: z.number(), modifiedAt: z.string() })),
      next: z.string().optional(),
      usedBytes: z.number(),
      quotaBytes: z.number(),
    }),
    effect: "reads",
    needs: DRIVE,
    handler({ path, after, limit }, { drive }, { caller }) {
      const found = drive.list(caller, path, after, limit + 1);
      return {
        files: found.slice(0, limit),
        next: found.length > limit ? found[limit - 1].path : undefined,
        ...drive.usage(caller),
      };
    },
  }),
  tool({
    name: "read_drive_file",
    description:
      "Reads one of your private files: as text if it is UTF-8, and otherwise in base64. If the result has `next`, pass that as offset for the rest.",
    input: z.strictObject({
      path,
      offset: z.int().min(0).default(0).describe("In bytes."),
      length: z.int().min(4).default(65_536).describe("The most bytes to give."),
      encoding: encoding.optional(),
    }),
    output: z.object({
      path: z.string(),
      content: z.string(),
      encoding,
      size: z.number(),
      next: z.number().optional(),
    }),
    effect: "reads",
    needs: DRIVE,
    handler({ path, offset, length, encoding: asked }, { drive }, { caller }) {
      const bytes = drive.read(caller, path);
      const encoding = asked !== "base64" && isUtf8(bytes) ? ("utf8" as const) : ("base64" as const);
      if (asked && asked !== encoding)
        throw new ArmatureError("invalid_argument", "That file is not UTF-8 text. Leave out encoding.");
      const [start, end] = [offset, offset + length].map((at) =>
        encoding === "utf8" ? characterStart(bytes, at) : at,
      );
      return {
        path,
        content: bytes.toString(encoding, start, end),
        encoding,
        size: bytes.length,
        next: end < bytes.length ? end : undefined,
      };
    },
  }),
  tool({
    name: "write_drive_file",
    description:
      'Writes one of your private files, in place of any at that path. Folders are created as needed. Example: {"path": "notes/plan.md", "content": "Red ones first."}.',
    input: z.strictObject({ path, content: z.string(), encoding: encoding.default("utf8") }),
    output: z.object({ path: z.string(), size: z.number() }),
    effect: "destroys",
    needs: DRIVE,
    // Journal only a hash, since the journal can never be cleared.
    recorded: ({ content, ...rest }) => ({ ...rest, contentSha256: sha256(content) }),
    async handler({ path, content, encoding }, { drive }, { caller }) {
      const bytes = Buffer.from(content, encoding);
      // Node silently skips or replaces what it cannot decode.
      const bare = (text: string): string => (encoding === "utf8" ? text : text.replace(/[\s=]/g, ""));
      if (bare(bytes.toString(encoding)) !== bare(content))
        throw new ArmatureError("invalid_argument", `content is not valid ${encoding}. Nothing was written.`);
      await drive.write(caller, path, bytes);
      return { path, size: bytes.length };
    },
  }),
  tool({
    name: "delete_drive_file",
    description: "Deletes one of your private files for good. A site that has it keeps it until its next deployment.",
    input: z.strictObject({ path }),
    output: z.object({ deleted: z.string() }),
    effect: "destroys",
    needs: DRIVE,
    handler: ({ path }, { drive }, { caller }) => drive.delete(caller, path).then(() => ({ deleted: path })),
  }),
];
