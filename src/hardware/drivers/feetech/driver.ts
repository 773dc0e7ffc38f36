import type { ArmProtocol } from "../driver.ts";
import { armProtocol } from "../servos/arm-driver.ts";
import { feetechServos } from "./bus.ts";

export const feetech: ArmProtocol = armProtocol(feetechServos);
