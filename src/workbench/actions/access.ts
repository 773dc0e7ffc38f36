import { z } from "zod";
import { allGrants, targetKinds } from "../../access/grants.ts";
import { listPrincipals } from "../../access/principals.ts";
import { ArmatureError } from "../../core/errors.ts";
import { accountTargets } from "../../granting/terms.ts";
import { findRequest, proposal, settleRequest, termsOf } from "../requests.ts";
import { action } from "./action.ts";

const named = z.strictObject({ name: z.string() });
const byId = z.strictObject({ id: z.string() });

export const accessActions = {
  access: action(z.strictObject({}), (_, { owner: { store } }) => ({
    principals: listPrincipals(store),
    grants: allGrants(store).filter(({ expiresAt }) => !expiresAt || Date.parse(expiresAt) > Date.now()),
    kinds: targetKinds(),
    accounts: accountTargets(store),
  })),
  addPrincipal: action(named, ({ name }, { owner }) => owner.addPrincipal(name)),
  removePrincipal: action(named, ({ name }, { owner }) => owner.removePrincipal(name)),
  rotateSecrets: action(named, ({ name }, { owner }) => owner.rotateSecrets(name)),
  revokeGrant: action(byId, ({ id }, { owner }) => owner.revokeGrant(id)),

  /** `version` is that of the unit, account or venue which the owner was shown. `request` is the one that this answers. */
  addGrant: action(
    proposal.extend({ principal: z.string(), version: z.string().optional(), request: z.string().optional() }),
    ({ principal, version, request, ...asked }, { owner }) => {
      const { store } = owner;
      return owner.addGrant(principal, termsOf(store, asked).terms, () => {
        if (termsOf(store, asked).version !== version)
          throw new ArmatureError(
            "wrong_state",
            `${asked.on} was changed meanwhile. Nothing was granted. Look at it again.`,
          );
        if (request !== undefined) settleRequest(store, request, "granted");
      });
    },
  ),

  denyRequest: action(byId, ({ id }, { owner: { store, journal } }) =>
    journal.recordChange(
      () => settleRequest(store, id, "denied"),
      () => ({ action: "request deny", request: findRequest(store, id) }),
    ),
  ),
};
