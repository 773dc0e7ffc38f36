import { randomBytes } from "node:crypto";

/** Short enough for an agent to copy. An id is not a secret: every use is checked against its owner. */
export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(6).toString("hex")}`;
}
