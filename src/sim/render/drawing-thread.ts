// Draws one large picture.
import { parentPort, workerData } from "node:worker_threads";
import { ArmatureError } from "../../platform/errors.ts";
import type { ThreadRequest } from "./drawing.ts";
import { OUTPUTS } from "./outputs.ts";
import { Scene } from "./scene.ts";

const { description, output, poses, view, options }: ThreadRequest = workerData;

try {
  const convert = await OUTPUTS[output]();
  const result = await convert(new Scene(description).render(poses, view), options);
  // Raw pixels are transferred without a copy. An encoder's output cannot be, since Node does not own its memory.
  const arrays = output === "encoded" ? [] : Object.values(result).filter(ArrayBuffer.isView);
  parentPort?.postMessage(
    { result },
    arrays.map(({ buffer }) => buffer as ArrayBuffer),
  );
} catch (error) {
  if (!(error instanceof ArmatureError)) throw error;
  parentPort?.postMessage({ error: error.toBody() });
}
