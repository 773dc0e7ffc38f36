import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { forkWorker } from "../../../platform/child-process.ts";
import { ArmatureError, messageOf } from "../../../platform/errors.ts";
import { installedPath } from "../../../platform/install.ts";
import { type Operations, RpcPeer } from "../../../platform/rpc.ts";
import type { UnitCamera } from "../../units/unit.ts";
import type { EmulatorSetup, RunningEmulator } from "../start.ts";
import type { CameraOperations } from "./camera-process.ts";
import type { EmulatorScene, PhysicsOperations } from "./physics-process.ts";

const pathOf = (camera: string): string => `/${encodeURIComponent(camera)}/snapshot.jpg`;

export interface WorldEmulator extends RunningEmulator {
  cameras: UnitCamera[];
}

/** An emulated arm in a simulated world, with that world's cameras. `onLoss` hears if either process dies. */
export async function startWorldEmulator(
  setup: EmulatorSetup,
  scene: EmulatorScene,
  onLoss: (error: Error) => void,
): Promise<WorldEmulator> {
  // Not a worker, whose priority is low: the servos must answer on time.
  const physicsProcess = fork(installedPath("dist/hardware/emulators/world/physics-process.js"), {
    execArgv: [],
    serialization: "advanced",
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const cameraProcess = forkWorker("hardware/emulators/world/camera-process.js");
  const physics = rpcTo<PhysicsOperations>(physicsProcess, "physics", onLoss);
  const camera = rpcTo<CameraOperations>(cameraProcess, "camera", onLoss);

  let cameras: UnitCamera[] = [];
  const server = createServer(async (request, response) => {
    const name = cameras.find((one) => pathOf(one.name) === request.url?.split("?")[0])?.name;
    if (name === undefined) return void response.writeHead(404).end();
    try {
      const jpeg = await camera.call("picture", { camera: name, poses: await physics.call("poses", undefined) });
      response.writeHead(200, { "content-type": "image/jpeg", "cache-control": "no-store" }).end(jpeg);
    } catch (error) {
      response.writeHead(500, { "content-type": "text/plain" }).end(messageOf(error));
    }
  });
  const close = async (): Promise<void> => {
    server.close().closeAllConnections();
    await Promise.all([physicsProcess, cameraProcess].map(endChild));
  };

  try {
    const [opened, cameraSetups] = await Promise.all([
      physics.call("open", { setup, scene }),
      camera.call("open", scene),
      once(server.listen(0, "127.0.0.1"), "listening"),
    ]);
    const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    cameras = cameraSetups.map((setup) => ({ ...setup, source: origin + pathOf(setup.name) }));
    const command = async (words: string[]): Promise<object> => (await physics.call("command", words)) as object;
    return { ...opened, cameras, command, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function rpcTo<Remote extends Operations>(
  child: ChildProcess,
  job: string,
  onLoss: (error: Error) => void,
): RpcPeer<Remote> {
  const rpc = new RpcPeer<Remote>(child, {}, console.error);
  child.on("exit", (code, signal) => {
    const error = new ArmatureError("internal", `The emulator's ${job} process has ended (${signal ?? code}).`);
    rpc.disconnect(error);
    onLoss(error);
  });
  return rpc;
}

/** Each cleans up and ends when it is disconnected. */
async function endChild(child: ChildProcess): Promise<void> {
  if (!child.connected) return;
  const ended = once(child, "exit");
  child.disconnect();
  await ended;
}
