import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { monotonicSeconds } from "../../../platform/clock.ts";
import { type Capture, MAX_PICTURE_BYTES } from "./capture.ts";
import { captureVideo } from "./ffmpeg.ts";
import { readMultipart } from "./multipart.ts";

/** A generous bound on the time from the exposure to a frame's arrival. */
const MJPEG_DELAY_S = 0.25;

/** It follows no redirect, since only the owner may choose the address. A login in the URL is sent as Basic. */
function get(url: URL, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const request = (url.protocol === "https:" ? https : http).get(url, { signal }, resolve);
    // A camera may close an idle connection just as it is used again.
    request.on("error", (error) =>
      request.reusedSocket && !signal.aborted ? resolve(get(url, signal)) : reject(error),
    );
  });
}

async function readPicture(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > MAX_PICTURE_BYTES) throw new Error("its picture is too large");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The answer's type tells a snapshot from an MJPEG stream, or from another video. */
export const captureOverHttp: Capture = async function* (source, signal) {
  const time = monotonicSeconds();
  const response = await get(new URL(source), signal);
  const { statusCode = 0, headers } = response;
  if (statusCode >= 300) throw new Error(`it answered ${statusCode}`);
  const type = headers["content-type"] ?? "";
  // Cameras differ on whether the header has the boundary's two dashes.
  const boundary = /^multipart\/.*boundary="?-*([^";]+)/i.exec(type)?.[1];
  if (boundary) yield* readMultipart(response, boundary, MJPEG_DELAY_S);
  else if (/^video\//i.test(type)) yield* captureVideo(response, signal);
  else return yield { bytes: await readPicture(response), time, delay: 0 };
  throw new Error("its stream ended");
};
