import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { UnitCamera } from "../control/units.ts";
import { forkWorker } from "../core/child.ts";
import { ArmatureError, messageOf } from "../core/errors.ts";
import { installedPath } from "../core/install.ts";
import { Link, type Operations } from "../core/link.ts";
import type { Bench, BenchSetup } from "./bench.ts";
import type { CameraOperations } from "./camera-process.ts";
import type { PhysicsOperations, Stage } from "./physics-process.ts";

const SNAPSHOT_PATH = "/snapshot.jpg";

export interface WorldBench extends Bench {
  camera: UnitCamera;
}

/** An emulated arm in a simulated world, with a camera over it. `onLoss` hears if either process dies. */
export async function openWorldBench(
  setup: BenchSetup,
  stage: Stage,
  onLoss: (error: Error) => void,
): Promise<WorldBench> {
  // Not a worker, whose priority is low: the servos must answer on time.
  const physicsProcess = fork(installedPath("dist/emulation/physics-process.js"), {
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const cameraProcess = forkWorker("emulation/camera-process.js");
  const physics = linkTo<PhysicsOperations>(physicsProcess, "physics", onLoss);
  const camera = linkTo<CameraOperations>(cameraProcess, "camera", onLoss);

  const server = createServer(async (request, response) => {
    if (request.url?.split("?")[0] !== SNAPSHOT_PATH) return void response.writeHead(404).end();
    try {
      const jpeg = await camera.call("picture", await physics.call("poses", undefined));
      response.writeHead(200, { "content-type": "image/jpeg", "cache-control": "no-store" }).end(jpeg);
    } catch (error) {
      response.writeHead(500, { "content-type": "text/plain" }).end(messageOf(error));
    }
  });
  const close = async (): Promise<void> => {
    server.close().closeAllConnections();
    await Promise.all([physicsProcess, cameraProcess].map(dismiss));
  };

  try {
    const [line, facts] = await Promise.all([
      physics.call("open", { setup, stage }),
      camera.call("open", stage),
      once(server.listen(0, "127.0.0.1"), "listening"),
    ]);
    const source = `http://127.0.0.1:${(server.address() as AddressInfo).port}${SNAPSHOT_PATH}`;
    const command = async (words: string[]): Promise<object> => (await physics.call("command", words)) as object;
    return { ...line, camera: { source, ...facts }, command, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function linkTo<Remote extends Operations>(
  child: ChildProcess,
  job: string,
  onLoss: (error: Error) => void,
): Link<Remote> {
  const link = new Link<Remote>(child, {}, console.error);
  child.on("exit", (code, signal) => {
    const error = new ArmatureError("internal", `The emulator's ${job} process has ended (${signal ?? code}).`);
    link.break(error);
    onLoss(error);
  });
  return link;
}

/** Each cleans up and ends when it is disconnected. */
async function dismiss(child: ChildProcess): Promise<void> {
  if (!child.connected) return;
  const ended = once(child, "exit");
  child.disconnect();
  await ended;
}
