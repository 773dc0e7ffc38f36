import { asOwner } from "../../support/rig.ts";

export function grantFiles(site, agent, pattern, verbs = ["read", "write"]) {
  return asOwner(site, (owner) =>
    owner.addGrant(agent.name, { on: `file:${pattern}`, verbs, limits: {}, expiresAt: null }),
  );
}
