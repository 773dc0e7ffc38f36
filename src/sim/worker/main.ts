import { operations } from "./operations.ts";
import { serveParent } from "./serve.ts";

serveParent(operations);
