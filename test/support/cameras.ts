import { once } from "node:events";
import { createServer } from "node:http";
import sharp from "sharp";
import { asOwner } from "./rig.ts";

const BOUNDARY = "frame";

function greyJpeg(level, width = 64, height = 48) {
  return sharp({ create: { width, height, channels: 3, background: { r: level, g: level, b: level } } })
    .jpeg()
    .toBuffer();
}

export async function levelOf(jpeg) {
  return (await sharp(jpeg).stats()).channels[0].mean;
}

/**
 * A network camera that shows a flat grey: its `level`, or what `measure` gives. /snapshot gives one picture. /mjpeg and /bare give streams, with and without
 * lengths, which lag the scene by three frames.
 */
export async function networkCamera(measure) {
  const level = measure ?? (() => camera.level);
  const server = createServer(async ({ url }, response) => {
    camera.requests++;
    if (url.startsWith("/snapshot")) return camera.frozen || response.end(await greyJpeg(await level()));
    response.writeHead(200, { "content-type": `multipart/x-mixed-replace; boundary=--${BOUNDARY}` });
    const levels = [];
    const timer = setInterval(async () => {
      if (levels.push(await level()) < 4 || camera.frozen) return;
      const jpeg = await greyJpeg(levels.at(-4));
      const length = url.startsWith("/mjpeg") ? `Content-Length: ${jpeg.length}\r\n` : "";
      response.write(`--${BOUNDARY}\r\nContent-Type: image/jpeg\r\n${length}\r\n`);
      for (const part of [jpeg.subarray(0, 100), jpeg.subarray(100), "\r\n"]) response.write(part);
    }, 20);
    response.on("close", () => clearInterval(timer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const camera = {
    level: 0,
    frozen: false,
    requests: 0,
    origin: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
  return camera;
}

/** As `unit camera --skip-table` would, for each name with its source, but keeping the unit's grants. */
export function giveCameras(site, unit, sources, size = { width: 64, height: 48 }) {
  const cameras = Object.entries(sources).map(([name, source]) => ({
    name,
    source,
    ...size,
    points: [],
  }));
  const sql = "UPDATE units SET record = json_set(record, '$.cameras', json(?)) WHERE name = ?";
  return asOwner(site, ({ store }) => store.write(() => store.run(sql, JSON.stringify(cameras), unit)));
}
