import { operations } from "./operations.ts";
import { pictureOperations, usePictureQueueOf } from "./picture-queue.ts";
import { serveParent } from "./serve.ts";

usePictureQueueOf(serveParent({ ...operations, ...pictureOperations }));
