import { operations } from "./operations.ts";
import { drawInTurnWith, pictureOperations } from "./picture-turns.ts";
import { serveParent } from "./serve.ts";

drawInTurnWith(serveParent({ ...operations, ...pictureOperations }));
