import { serveParent } from "../../sim/worker/serve.ts";
import { writeEpisode } from "../lerobot/episode.ts";
import { finish } from "./finish.ts";
import { replay } from "./replay.ts";
import { frame, viewerScene } from "./seek.ts";

/** A scribe does all that is slow about recordings, away from the host and from the worlds that run. */
const operations = { finish, replay, frame, viewerScene, writeEpisode, ping(): void {} };

export type RecordingWorkerOperations = typeof operations;

serveParent(operations);
