// A world worker that only simulates.
import { serveWorlds } from "./serve-worlds.ts";

serveWorlds();
