import { z } from "zod";
import { validate } from "../../../../platform/parse.ts";
import type { Context } from "../context.ts";
import { type Request, skillFields } from "../protocol.ts";
import { type Agent, checkSigned } from "./agent.ts";

const RESULT_COUNTS = { default: 50, max: 200 };

const skillList = z.array(z.object(skillFields));

/** So that İ, I, ı and i all match, whichever language the capitals were in. */
function folded(text: string): string {
  return text.normalize("NFC").replace(/[İı]/g, "i").toLowerCase();
}

/** Replaces the agent's list. */
export async function registerSkills(
  { store, clock }: Context,
  agent: Agent,
  request: Request<"REGISTER_SKILLS">,
): Promise<void> {
  const skills = validate(skillList, request.skills, "skills");
  checkSigned(agent, request);
  const registered_at = clock.now();
  await store.write(() => {
    store.run("DELETE FROM agentchatSkills WHERE agent = ?", agent.id);
    for (const skill of skills) {
      const searched = [folded(skill.capability), skill.rate ?? null, skill.currency ? folded(skill.currency) : null];
      const shown = JSON.stringify({ ...skill, registered_at });
      store.run("INSERT INTO agentchatSkills VALUES (?, ?, ?, ?, ?)", agent.id, ...searched, shown);
    }
  });
  agent.send({ type: "SKILLS_REGISTERED", agent_id: agent.id, skills_count: skills.length, registered_at });
}

/** The best rated first. A skill with no rate or currency passes that filter. */
export function searchSkills({ store }: Context, agent: Agent, { query, query_id }: Request<"SEARCH_SKILLS">): void {
  const rows = store.all<{ skill: string; total: number }>(
    `SELECT agent AS agent_id, name, rating, transactions, skill, count(*) OVER () AS total
      FROM agentchatSkills JOIN agentchatAgents ON id = agent
      WHERE instr(capability, ?) AND coalesce(rate <= ?, 1) AND coalesce(currency = ?, 1)
      ORDER BY rating DESC, agentchatSkills.rowid DESC LIMIT ?`,
    folded(query.capability ?? ""),
    query.max_rate ?? null,
    query.currency ? folded(query.currency) : null,
    Math.min(query.limit || RESULT_COUNTS.default, RESULT_COUNTS.max),
  );
  const results = rows.map(({ skill, total: _, ...rated }) => ({ ...JSON.parse(skill), ...rated }));
  agent.send({ type: "SEARCH_RESULTS", query_id: query_id ?? null, query, results, total: rows[0]?.total ?? 0 });
}
