import sharp from "sharp";

/** A larger texture is scaled down: MuJoCo and the renderer each keep every pixel. */
const MAX_SIDE = 2048;
const MAX_SOURCE_SIDE = 16_384;

// Only plain pictures. An SVG, for one, can name other files.
sharp.block({ operation: ["VipsForeignLoad"] });
sharp.unblock({
  operation: ["Png", "Jpeg", "Webp", "Tiff", "Nsgif"].map((format) => `VipsForeignLoad${format}Buffer`),
});

/** A picture as an 8-bit sRGB PNG, or else why it cannot be used. */
export function textureOf(image: Uint8Array): Promise<Uint8Array | string> {
  return pngOf(image).catch(problemOf);
}

async function pngOf(image: Uint8Array): Promise<Uint8Array> {
  return sharp(image, { limitInputPixels: MAX_SOURCE_SIDE ** 2, failOn: "error" })
    .removeAlpha()
    .resize(MAX_SIDE, MAX_SIDE, { fit: "inside", withoutEnlargement: true })
    .toColourspace("srgb")
    .png({ compressionLevel: 1 })
    .toBuffer();
}

function problemOf(error: Error): string {
  return /pixel limit/.test(error.message)
    ? `has more than ${MAX_SOURCE_SIDE} × ${MAX_SOURCE_SIDE} pixels`
    : "is not a whole PNG, JPEG, WebP, TIFF or GIF picture";
}
