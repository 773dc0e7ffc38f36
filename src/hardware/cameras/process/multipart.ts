import { monotonicSeconds } from "../../../platform/clock.ts";
import { type Captured, MAX_PICTURE_BYTES } from "./capture.ts";

const END_OF_HEADERS = "\r\n\r\n";

/** Where the first whole part's body lies. Without a Content-Length, it ends at the line with the next boundary. */
function firstPart(bytes: Buffer, boundary: string): [start: number, end: number] | undefined {
  const opening = bytes.indexOf(boundary);
  const headersEnd = opening < 0 ? -1 : bytes.indexOf(END_OF_HEADERS, opening);
  if (headersEnd < 0) return undefined;
  const start = headersEnd + END_OF_HEADERS.length;
  const length = /^content-length:\s*(\d+)/im.exec(bytes.toString("latin1", opening, headersEnd))?.[1];
  if (length) return start + Number(length) <= bytes.length ? [start, start + Number(length)] : undefined;
  const next = bytes.indexOf(`--${boundary}`, start);
  return next < 0 ? undefined : [start, Math.max(start, bytes.lastIndexOf("\r\n", next))];
}

/** Reads an MJPEG stream. Of several pictures that arrive together, it yields only the newest. */
export async function* readMultipart(
  stream: AsyncIterable<Buffer>,
  boundary: string,
  delay: number,
): AsyncGenerator<Captured> {
  let unread: Buffer = Buffer.alloc(0);
  for await (const chunk of stream) {
    unread = Buffer.concat([unread, chunk]);
    let newest: Buffer | undefined;
    for (let part = firstPart(unread, boundary); part; part = firstPart(unread, boundary)) {
      newest = unread.subarray(...part);
      unread = unread.subarray(part[1]);
    }
    if (newest) yield { bytes: newest, time: monotonicSeconds(), delay };
    if (unread.length > MAX_PICTURE_BYTES) throw new Error("its stream holds no picture");
  }
}
