import { z } from "zod";
import { allGrants, combinedLimits, grantsOn, targetKinds } from "../../../platform/access/grants.ts";
import { listPrincipals, principalNamed } from "../../../platform/access/principals.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { accountTargets } from "../../../services/grant-terms.ts";
import { answerRequest, findRequest, proposal, termsOf } from "../grant-requests.ts";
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

  /** The limits that would hold with this grant, if its principal holds others on the target. */
  resultingLimits: action(
    proposal.extend({ principal: z.string() }),
    ({ principal, ...asked }, { owner: { store } }) => {
      const others = grantsOn(store, principalNamed(store, principal).id, asked.on);
      return { limits: others.length ? combinedLimits([...others, termsOf(store, asked).terms]) : undefined };
    },
  ),

  /**
   * `version` is that of the unit, account or venue that the owner was shown. `request` is the request being answered.
   */
  addGrant: action(
    proposal.extend({ principal: z.string(), version: z.string().optional(), request: z.string().optional() }),
    ({ principal, version, request, ...asked }, { owner }) => {
      const { store } = owner;
      const { terms } = termsOf(store, asked);
      return owner.addGrant(principal, terms, () => {
        if (termsOf(store, asked).version !== version)
          throw new ArmatureError(
            "wrong_state",
            `${asked.on} was changed meanwhile. Nothing was granted. Look at it again.`,
          );
        if (request !== undefined) answerRequest(store, request, terms);
      });
    },
  ),

  denyRequest: action(byId, ({ id }, { owner: { store, journal } }) =>
    journal.recordChange(
      () => answerRequest(store, id),
      () => ({ action: "request deny", request: findRequest(store, id) }),
    ),
  ),
};
