import { serveParent } from "../../sim/worker/serve.ts";
import { stageEpisodes } from "../export/stage-episodes.ts";
import { finish } from "./finish.ts";
import { replay } from "./replay.ts";
import { frame, viewerScene } from "./seek.ts";

/** A recording worker does the slow work on recordings, away from the host and from the running worlds. */
const operations = { finish, replay, frame, viewerScene, stageEpisodes, ping(): void {} };

export type RecordingWorkerOperations = typeof operations;

serveParent(operations);
