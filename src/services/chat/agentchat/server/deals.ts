import { newId } from "../../../../platform/ids.ts";
import type { Context } from "../context.ts";
import { AgentChatError, type Request } from "../protocol.ts";
import { type Agent, checkSigned, spendSignature } from "./agent.ts";
import type { MessageRouter } from "./message-router.ts";
import { agentRatingOf, MIN_RATING, rateCompletion, rateDispute } from "./ratings.ts";

const MIN_COMPLETION_INTERVAL_MS = 3_600_000;

const OUTCOMES = { ACCEPT: "accepted", REJECT: "rejected", COMPLETE: "completed", DISPUTE: "disputed" } as const;

type Answer = Request<keyof typeof OUTCOMES>;

/** The fields of a proposal that ratings depend on. Its text and signatures are stored as messages. */
interface Deal {
  id: string;
  proposer: string;
  acceptor: string;
  amount: number;
  proposerStake: number;
  acceptorStake: number;
  status: string;
  expires: number | null;
}

/** Proposals, from pending to their end. Each step, its ratings and its notice are one transaction. */
export class Deals {
  readonly #context: Context;
  readonly #router: MessageRouter;

  constructor(context: Context, router: MessageRouter) {
    this.#context = context;
    this.#router = router;
  }

  async propose(agent: Agent, request: Request<"PROPOSAL">): Promise<void> {
    const { store, clock } = this.#context;
    const { to, amount = null, currency = null, payment_code = null, terms = null, elo_stake = null } = request;
    checkSigned(agent, request);
    if (to === agent.id) throw new AgentChatError("INVALID_PROPOSAL", "A proposal must be to another agent.");
    this.#router.checkReachable(to);
    const frame = await this.#router.publish(agent, () => {
      spendSignature(store, agent, request);
      this.#checkStake(agent.id, elo_stake ?? 0);
      const [id, now] = [newId("prop"), clock.now()];
      const expires = request.expires ? now + Math.ceil(1000 * request.expires) : null;
      const row = [id, agent.id, to, amount ?? 0, elo_stake ?? 0, expires, now];
      store.run("INSERT INTO agentchatDeals VALUES (?, ?, ?, ?, ?, 0, 'pending', ?, ?)", ...row);
      const offer = { ...request, amount, currency, payment_code, terms, elo_stake, expires };
      const parties = { from: agent.id, from_name: agent.name };
      return [to, { ...offer, ...parties, id, proposal_id: id, status: "pending", created_at: now }];
    });
    agent.send(frame);
  }

  async answer(agent: Agent, request: Answer): Promise<void> {
    const { store, clock } = this.#context;
    checkSigned(agent, request);
    const frame = await this.#router.publish(agent, () => {
      const deal = this.#dealFor(agent, request);
      const { proposer, acceptor } = deal;
      const other = agent.id === proposer ? acceptor : proposer;
      const [status, now] = [OUTCOMES[request.type], clock.now()];
      const details = { [`${status}_by`]: agent.id, [`${status}_at`]: now, ...this.#settle(deal, request, other) };
      store.run("UPDATE agentchatDeals SET status = ?, updatedAt = ? WHERE id = ?", status, now, deal.id);
      return [other, { ...request, from: proposer, to: acceptor, status, updated_at: now, ...details }];
    });
    agent.send(frame);
  }

  /** A deal never returns to an earlier state, so an answer cannot be replayed. */
  #dealFor({ id }: Agent, { type, proposal_id }: Answer): Deal {
    const deal = this.#context.store.get<Deal>("SELECT * FROM agentchatDeals WHERE id = ?", proposal_id);
    if (!deal) throw new AgentChatError("PROPOSAL_NOT_FOUND", "There is no proposal with that id.");
    const isReply = type === "ACCEPT" || type === "REJECT";
    if (id !== deal.acceptor && (isReply || id !== deal.proposer))
      throw new AgentChatError(
        "NOT_PROPOSAL_PARTY",
        `Only ${isReply ? "its recipient" : "its two parties"} may do that.`,
      );
    if (deal.status === "pending" && this.#context.clock.now() > (deal.expires ?? Infinity))
      throw new AgentChatError("PROPOSAL_EXPIRED", "The proposal has expired. Ask for a new one.");
    const needed = isReply ? "pending" : "accepted";
    if (deal.status !== needed)
      throw new AgentChatError(
        "INVALID_PROPOSAL",
        `The proposal is ${deal.status}, and ${type} is for one that is ${needed}.`,
      );
    return deal;
  }

  /** Moves stakes and ratings. Returns what the notice says of them. */
  #settle(deal: Deal, request: Answer, other: string): object {
    const { store } = this.#context;
    const { proposer, acceptor, amount, proposerStake, acceptorStake } = deal;
    const elo_stakes = { proposer: proposerStake, acceptor: acceptorStake };
    switch (request.type) {
      case "REJECT":
        return {};
      case "ACCEPT": {
        const stake = request.elo_stake ?? 0;
        this.#checkStake(proposer, proposerStake);
        this.#checkStake(acceptor, stake);
        store.run("UPDATE agentchatDeals SET acceptorStake = ? WHERE id = ?", stake, deal.id);
        return { proposer_stake: proposerStake, acceptor_stake: stake };
      }
      case "COMPLETE":
        return {
          elo_stakes,
          rating_changes: rateCompletion(store, [proposer, acceptor], amount, this.#completionNumber(deal)),
        };
      case "DISPUTE": {
        const [disputer, stake] = other === proposer ? [acceptor, proposerStake] : [proposer, acceptorStake];
        return { elo_stakes, rating_changes: rateDispute(store, disputer, other, amount, stake) };
      }
    }
  }

  /** How many deals the pair will have completed with this one. Throws if their last was too recent. */
  #completionNumber({ proposer, acceptor }: Deal): number {
    const { store, clock } = this.#context;
    const sql = `SELECT count(*) AS count, max(updatedAt) AS last FROM agentchatDeals
      WHERE status = 'completed' AND proposer IN (?1, ?2) AND acceptor IN (?1, ?2)`;
    const [{ count, last }] = store.all<{ count: number; last: number }>(sql, proposer, acceptor);
    const seconds = Math.ceil((last + MIN_COMPLETION_INTERVAL_MS - clock.now()) / 1000);
    if (count && seconds > 0)
      throw new AgentChatError("RATE_LIMITED", `A pair may complete one deal an hour. Try again in ${seconds} s.`);
    return count + 1;
  }

  #checkStake(id: string, stake: number): void {
    const { store } = this.#context;
    const sql = `SELECT total(iif(proposer = ?1, proposerStake, acceptorStake)) AS held FROM agentchatDeals
      WHERE (proposer = ?1 AND status = 'accepted') OR (acceptor = ?1 AND status = 'accepted')`;
    const [{ held }] = store.all<{ held: number }>(sql, id);
    const free = Math.max(0, agentRatingOf(store, id).rating - MIN_RATING - held);
    if (stake > free)
      throw new AgentChatError("INSUFFICIENT_REPUTATION", `${id} can stake ${free} at most, not ${stake}.`);
  }
}
