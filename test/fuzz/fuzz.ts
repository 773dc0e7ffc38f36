// ARMATURE_FUZZ gives each target that many seconds, with a fresh seed. ARMATURE_SEED repeats such a run.
import { randomInt } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ArmatureError } from "../../src/platform/errors.ts";
import { seededRandom } from "../../src/robot/random.ts";
import { bytesOf, Mutator } from "./mutate.ts";

const SECONDS = Number(process.env.ARMATURE_FUZZ ?? 0);
const SEED = Number(process.env.ARMATURE_SEED ?? (SECONDS ? randomInt(2 ** 31) : 1));
const MIN_ACCEPTED_SHARE = 0.1;
/** In bytes. */
const MIN_STRETCH_BYTES = 1024;
const MAX_STRETCH_BYTES = 65_536;
const INHERITED = Object.getOwnPropertyNames(Object.prototype).join();

interface Target<Value> {
  /** Each must be accepted as it is. */
  samples: (string | Uint8Array)[];
  /** How many inputs `npm test` tries. */
  runs: number;
  /** It refuses by throwing, or by giving undefined. */
  read(text: string, bytes: Buffer): Value | undefined | Promise<Value | undefined>;
  /** Throws unless what was accepted keeps the parser's promises. */
  holds(value: Value, text: string, bytes: Buffer): unknown;
  /** What it throws in place of an ArmatureError. */
  refusal?: new (
    ...args: never[]
  ) => Error;
  /** The largest input that can reach it, in bytes, if that is small. */
  longest?: number;
}

export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "armature-fuzz-")));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function expectFinite(value: unknown, path = "value"): void {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`${path} is ${value}`);
  if (value && typeof value === "object")
    for (const [key, inner] of Object.entries(value)) expectFinite(inner, `${path}.${key}`);
}

/** Whether the input was accepted. It throws what is wrong. */
async function judge<Value>(target: Target<Value>, input: string): Promise<boolean> {
  const bytes = Buffer.from(input, "latin1");
  let value: Value | undefined;
  try {
    value = await target.read(String(bytes), bytes);
  } catch (error) {
    if (!(error instanceof (target.refusal ?? ArmatureError)) || error.code === "internal") throw error;
    const leak = /(?<!received )\bundefined\b|\[object |native code|Cannot read prop|is not a function|call stack/.exec(
      error.message,
    );
    if ((leak && !input.includes(leak[0])) || error.message.length < 15)
      throw new Error(`It names no cause: ${error.message}`);
  }
  if (value !== undefined) await target.holds(value, String(bytes), bytes);
  if (Object.getOwnPropertyNames(Object.prototype).join() !== INHERITED) throw new Error("It changed every object.");
  return value !== undefined;
}

/** In milliseconds of CPU time, which other programs do not lengthen. */
async function costOf<Value>(target: Target<Value>, input: string, tries: number): Promise<number> {
  const bytes = Buffer.from(input, "latin1");
  const before = process.cpuUsage();
  await (async () => target.read(String(bytes), bytes))().catch(() => {});
  const { user, system } = process.cpuUsage(before);
  return Math.min((user + system) / 1000, tries > 1 ? await costOf(target, input, tries - 1) : Infinity);
}

async function checkGrowth<Value>(target: Target<Value>, stretch: (size: number) => string): Promise<void> {
  for (let size = MIN_STRETCH_BYTES; size <= Math.min(MAX_STRETCH_BYTES, target.longest ?? Infinity); size *= 4) {
    if ((await costOf(target, stretch(size), 1)) < 60) continue;
    const [small, large] = [await costOf(target, stretch(size / 4), 2), await costOf(target, stretch(size), 2)];
    if (large > 60 && large > 10 * small)
      throw new Error(`It slows from ${small} ms to ${large} ms, as its repeats go from ${size / 4} to ${size} bytes`);
  }
}

function kindOf({ message }: Error): string {
  return String(message)
    .replace(/[-\d.]+/g, "")
    .slice(0, 40);
}

/** Shows a long input as the one stretch in which it differs from the nearest sample. */
function shown(input: string, samples: string[]): string {
  if (input.length < 200) return JSON.stringify(input);
  const changes = samples.map((sample, index) => {
    let [head, tail] = [0, 0];
    const most = Math.min(input.length, sample.length);
    while (head < most && input[head] === sample[head]) head++;
    while (head + tail < most && input.at(-1 - tail) === sample.at(-1 - tail)) tail++;
    const [from, spared] = [Math.max(0, head - 30), Math.max(0, tail - 20)];
    const stretch = JSON.stringify(input.slice(from, input.length - spared));
    return {
      kept: head + tail,
      text: `sample ${index}, with bytes ${from} to ${sample.length - spared} as ${stretch}`,
    };
  });
  return changes.sort((a, b) => b.kept - a.kept)[0].text;
}

export function fuzz<Value>(name: string, target: Target<Value>): void {
  test(name, { timeout: 120_000 + 2000 * SECONDS }, async () => {
    const samples = target.samples.map(bytesOf);
    for (const sample of target.samples) {
      const [text, bytes] = [String(sample), Buffer.from(sample)];
      const value = await target.read(text, bytes);
      expect(value, text).toBeDefined();
      await target.holds(value, text, bytes);
    }

    // The shortest input for each kind of failure.
    const findings = new Map<string, { input: string; error: Error }>();
    const keep = (input: string) => (error: Error) => {
      const kind = kindOf(error);
      const report = shown(input, samples);
      if (report.length < (findings.get(kind)?.input.length ?? Infinity)) findings.set(kind, { input: report, error });
    };
    const start = performance.now();
    const within = (share: number): boolean => performance.now() - start < 1000 * SECONDS * share;
    const canGrow = (target.longest ?? Infinity) >= MIN_STRETCH_BYTES;
    let [tried, accepted, stretched] = [0, 0, 0];
    for (const mutator = new Mutator(seededRandom(SEED), samples); tried < target.runs || within(0.6); tried++) {
      const input = mutator.next().slice(0, target.longest);
      if (await judge(target, input).catch(keep(input))) accepted++;
    }
    for (const mutator = new Mutator(seededRandom(SEED), samples); canGrow && within(1); stretched++) {
      const stretch = mutator.stretchable();
      await checkGrowth(target, stretch).catch(keep(stretch(100)));
    }

    if (SECONDS) console.log(`${name}: seed ${SEED}, ${tried} inputs, ${accepted} accepted, ${stretched} stretched`);
    const reports = [...findings.values()].map(
      ({ input, error }) => `${String(error.stack).split("\n", 3).join("\n")}\nInput: ${input}`,
    );
    if (reports.length) throw new Error(`With ARMATURE_SEED=${SEED}:\n${reports.join("\n\n")}`);
    expect(accepted / tried, "the share that was accepted").toBeGreaterThan(MIN_ACCEPTED_SHARE);
  });
}
