import type { ArmProtocol } from "../driver.ts";
import { armProtocol } from "../servos/arm-driver.ts";
import { dynamixelServos } from "./bus.ts";

export const dynamixel: ArmProtocol = armProtocol(dynamixelServos);
