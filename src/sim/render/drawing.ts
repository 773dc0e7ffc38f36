import { once } from "node:events";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { ArmatureError, type ErrorBody } from "../../platform/errors.ts";
import { installedPath } from "../../platform/install.ts";
import { isLargePicture } from "../../platform/picture-memory.ts";
import type { Poses, SceneDescription, View } from "./description.ts";
import type { PictureOptions } from "./encode.ts";
import { OUTPUTS, type Output } from "./outputs.ts";
import { queueLargePicture, queueSmallPicture, type Requester } from "./queue.ts";
import type { Scene } from "./scene.ts";

interface DrawRequest<Kind extends Output = Output> {
  output: Kind;
  poses: Poses;
  view: View;
  options: PictureOptions;
}

export type ThreadRequest = DrawRequest & { description: SceneDescription };
export type DrawResult<Kind extends Output> = Awaited<ReturnType<Awaited<ReturnType<(typeof OUTPUTS)[Kind]>>>>;

/**
 * Queues a picture, and renders it. A large one gets its own thread, so that this thread goes on serving other worlds.
 */
export async function draw<Kind extends Output>(
  scene: Scene,
  drawing: DrawRequest<Kind>,
  requester: Requester,
): Promise<DrawResult<Kind>> {
  const { output, poses, view, options } = drawing;
  // Load the encoder here even if a thread will use it: sharp's libraries must stay loaded when that thread ends.
  const convert = await OUTPUTS[output]();
  if (isLargePicture(view))
    return queueLargePicture(requester, view, () =>
      drawInThread<DrawResult<Kind>>({ ...drawing, description: scene.description }),
    );
  return queueSmallPicture<unknown>(requester, async () => {
    // Let waiting calls be answered between two pictures.
    await yieldToEventLoop();
    return convert(scene.render(poses, view), options);
  }) as Promise<DrawResult<Kind>>;
}

/** It resolves once the thread has ended, which gives all of its memory back. */
async function drawInThread<Result>(workerData: ThreadRequest): Promise<Result> {
  const thread = new Worker(installedPath("dist/sim/render/drawing-thread.js"), { workerData, execArgv: [] });
  try {
    const [answer] = (await once(thread, "message")) as [{ result: Result } | { error: ErrorBody }];
    if ("error" in answer) throw ArmatureError.fromBody(answer.error);
    return answer.result;
  } finally {
    await thread.terminate();
  }
}
