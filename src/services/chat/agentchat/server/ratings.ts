import type { Store } from "../../../../platform/store/store.ts";

export const INITIAL_RATING = 1200;
export const MIN_RATING = 100;

export interface AgentRating {
  agent_id: string;
  name?: string;
  rating: number;
  transactions: number;
}

/** By agent id, with the published server's names. */
export type RatingChanges = Record<
  string,
  { oldRating: number; newRating: number; change: number; transactions: number }
>;

const SELECT = "SELECT id AS agent_id, name, rating, transactions FROM agentchatAgents";

export function agentRatingOf(store: Store, id: string): AgentRating {
  return (
    store.get<AgentRating>(`${SELECT} WHERE id = ?`, id) ?? { agent_id: id, rating: INITIAL_RATING, transactions: 0 }
  );
}

export function leaders(store: Store, limit: number): AgentRating[] {
  return store.all(`${SELECT} WHERE transactions > 0 ORDER BY rating DESC, id LIMIT ?`, limit);
}

/** Only inside Store.write. This is the pair's `nth` completion. */
export function rateCompletion(store: Store, parties: [string, string], amount: number, nth: number): RatingChanges {
  const [one, other] = parties.map((id) => agentRatingOf(store, id));
  const gain = (self: AgentRating, partner: AgentRating): number =>
    points(points(weight(self, amount) * (1 - expectedScore(self, partner))) / 2 / nth);
  return { ...adjust(store, one, gain(one, other)), ...adjust(store, other, gain(other, one)) };
}

/** Only inside Store.write. `stake` is the blamed party's. */
export function rateDispute(store: Store, by: string, against: string, amount: number, stake: number): RatingChanges {
  const [disputer, blamed] = [agentRatingOf(store, by), agentRatingOf(store, against)];
  const loss = points(weight(blamed, amount) * expectedScore(blamed, disputer));
  return { ...adjust(store, disputer, Math.round(loss / 2) + stake), ...adjust(store, blamed, -loss - stake) };
}

function expectedScore(self: AgentRating, other: AgentRating): number {
  return 1 / (1 + 10 ** ((other.rating - self.rating) / 400));
}

/** Elo's K. */
function weight({ transactions }: AgentRating, amount: number): number {
  return (transactions < 30 ? 32 : transactions < 100 ? 24 : 16) * Math.min(1 + Math.log10(amount + 1), 3);
}

function points(exact: number): number {
  return Math.max(1, Math.round(exact));
}

function adjust(store: Store, { agent_id, rating, transactions }: AgentRating, by: number): RatingChanges {
  const newRating = Math.max(MIN_RATING, rating + by);
  store.run("UPDATE agentchatAgents SET rating = ?, transactions = transactions + 1 WHERE id = ?", newRating, agent_id);
  return { [agent_id]: { oldRating: rating, newRating, change: newRating - rating, transactions: transactions + 1 } };
}
