import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import sharp from "sharp";
import { messageOf, quoted } from "../../platform/errors.ts";
import type { DatasetCamera } from "./layout.ts";
import { ColorHistogram, type Stats } from "./stats.ts";
import { type Picture, SAMPLE_SIZE, type Track } from "./track.ts";

export function imageFileOf(folder: string, frame: number): string {
  return join(folder, `${frame}.jpg`);
}

/** Keeps each picture as a JPEG in a folder, until the episode's table is written. */
export class ImageTrack implements Track {
  backlogBytes = 0;
  readonly #folder: string;
  readonly #camera: DatasetCamera;
  readonly #histogram = new ColorHistogram();
  readonly #fail: (error: unknown) => void;
  #written: Promise<unknown>;
  #frames = 0;
  #aborted = false;

  constructor(folder: string, camera: DatasetCamera, fail: (problem: string) => void) {
    this.#folder = folder;
    this.#camera = camera;
    this.#fail = (error) => fail(`A picture of the camera ${quoted(camera.name)} was not kept (${messageOf(error)}).`);
    this.#written = mkdir(folder).catch(this.#fail);
  }

  add(picture: Picture): void {
    const bytes = "rgb" in picture ? picture.rgb : picture.jpeg;
    const file = imageFileOf(this.#folder, this.#frames++);
    this.backlogBytes += bytes.length;
    this.#written = this.#written.then(async () => {
      if (!this.#aborted) await this.#write(picture, file).catch(this.#fail);
      this.backlogBytes -= bytes.length;
    });
  }

  async drained(): Promise<void> {
    await this.#written;
  }

  async finish(): Promise<Stats> {
    await this.#written;
    return this.#histogram.stats(this.#frames);
  }

  abort(): Promise<void> {
    this.#aborted = true;
    return this.drained();
  }

  async #write(picture: Picture, file: string): Promise<void> {
    const { width, height } = this.#camera;
    const source = "rgb" in picture ? sharp(picture.rgb, { raw: { width, height, channels: 3 } }) : sharp(picture.jpeg);
    const resized = (size: object) => source.clone().resize({ ...size, fit: "fill" });
    await writeFile(file, await resized({ width, height }).jpeg({ quality: 90 }).toBuffer());
    this.#histogram.add(
      await resized({ ...SAMPLE_SIZE, kernel: "nearest" })
        .raw()
        .toBuffer(),
    );
  }
}
