import { ArmatureError } from "../../../platform/errors.ts";
import type { GcodeSource } from "../driver.ts";
import { atLine } from "./refusals.ts";

/** Slicers put whole scripts of several kilobytes into one comment. */
const MAX_LINE_CHARS = 65_536;
/** Well under a millisecond of checking. */
const SLICE_BYTES = 2048;

/** A program's physical lines, a few at a time. LF, CRLF and a lone CR each end one. */
export async function* readLines(source: GcodeSource): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let unfinished = "";
  let afterReturn = false;
  let count = 0;
  for await (const chunk of source()) {
    for (let start = 0; start < chunk.length; start += SLICE_BYTES) {
      const text = decoder.decode(chunk.subarray(start, start + SLICE_BYTES), { stream: true });
      if (!text) continue;
      const lines = text.slice(afterReturn && text[0] === "\n" ? 1 : 0).split(/\r\n?|\n/);
      afterReturn = text.endsWith("\r");
      lines[0] = unfinished + lines[0];
      if (lines[0].length > MAX_LINE_CHARS) {
        const problem = `It is over ${MAX_LINE_CHARS} characters long. Check that the file is G-code.`;
        throw atLine(count + 1, new ArmatureError("invalid_argument", problem));
      }
      unfinished = lines.pop() ?? "";
      count += lines.length;
      yield lines;
    }
  }
  unfinished += decoder.decode();
  if (unfinished) yield [unfinished];
}
