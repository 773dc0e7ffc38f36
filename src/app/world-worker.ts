// The host's world worker: it simulates, and can record its worlds.
import { recordingOperations } from "../recording/world-operations.ts";
import { serveWorlds } from "../sim/worker/serve-worlds.ts";

serveWorlds(recordingOperations);
