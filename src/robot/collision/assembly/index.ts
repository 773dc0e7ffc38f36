// The collision checker's kernel. It holds one scene at a time; ../kernel.ts has the types, and loads it.

export { blockingOther, blockingShape, measureBlocker } from "./blocker";
export { allocateKinds } from "./clearance";
export { allocateVertices } from "./hull";
export { addLink } from "./link";
export { blockedShare, findGaps, foundGap, foundOther, foundShape, isLineClear, isPoseClear } from "./queries";
export { addException, addShape, finishScene, setClearances, startScene } from "./scene";
export { forgetToolBox, setToolBox } from "./tool-box";
