// The process that reads one camera. Its address arrives in a message, and so is in no list of processes.
import sharp from "sharp";
import { exitWithParent } from "../../../platform/child-process.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import type { Frame } from "../frame.ts";
import { CameraReader } from "./reader.ts";

sharp.cache(false);
sharp.concurrency(1);

let reader: CameraReader | undefined;

const operations = {
  /** With no `after`, the frame shows the scene as it was after this call. An error's message is only its cause. */
  frame({ source, after }: { source: string; after?: number }): Promise<Frame> {
    reader ??= new CameraReader(source);
    return after === undefined ? reader.fresh() : reader.next(after);
  },
};

export type ReaderOperations = typeof operations;

// This kills ffmpeg. It comes before `exitWithParent`, whose own listener ends the process.
process.on("disconnect", () => reader?.close());
exitWithParent();
new RpcPeer(process, operations, console.error);
