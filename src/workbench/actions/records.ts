import { z } from "zod";
import type { JournalRecord } from "../../access/journal.ts";
import { principalNamed } from "../../access/principals.ts";
import { withBase64 } from "../../core/protocol.ts";
import type { Summary } from "../../trials/run.ts";
import { remarks, say } from "../conversations.ts";
import { action } from "./action.ts";

const PAGE = 100;
/** Records that one call looks through, so that a rare filter cannot hold up the host. */
const LONGEST_SCAN = 20_000;
const principal = z.string();

export type Report = Omit<Summary, "causes"> & {
  causes: (Omit<Summary["causes"][number], "jpeg"> & { jpeg?: string })[];
};

export const recordActions = {
  /** The newest first. `before` goes on to older ones, and is absent at the start of the journal. */
  journal: action(
    z.strictObject({ type: z.string(), principal, text: z.string(), before: z.int().optional() }),
    ({ type, principal, text, before }, { owner: { store, journal } }) => {
      const end = before ?? (store.get<{ last: number }>("SELECT max(seq) AS last FROM journal")?.last ?? 0) + 1;
      const sql = `SELECT entry FROM journal WHERE seq < ?1 AND seq >= ?1 - ${LONGEST_SCAN}
        AND (?2 = '' OR entry ->> 'type' = ?2) AND (?3 = '' OR entry ->> 'principal' = ?3)
        AND (?4 = '' OR instr(lower(entry), lower(?4))) ORDER BY seq DESC LIMIT ${PAGE}`;
      const records = store
        .all<{ entry: string }>(sql, end, type, principal, text)
        .map(({ entry }): JournalRecord => JSON.parse(entry));
      const reached = records.length === PAGE ? records[PAGE - 1].seq : end - LONGEST_SCAN;
      return { records, before: reached > journal.start().seq + 1 ? reached : undefined };
    },
  ),

  trials: action(z.strictObject({}), (_, { owner: { store } }) =>
    store.all<
      { id: string; principal: string; savedAt: string } & Pick<Summary, "world" | "status" | "rate" | "trials">
    >(
      `SELECT trials.id, name AS principal, savedAt, summary ->> 'world' AS world, summary ->> 'status' AS status,
        summary ->> 'rate' AS rate, summary ->> 'trials' AS trials
      FROM trials JOIN principals ON principals.id = principal ORDER BY trials.rowid DESC LIMIT ${PAGE}`,
    ),
  ),

  report: action(z.strictObject({ id: z.string(), principal }), async ({ id, principal }, { owner, trialJobs }) => {
    const call = { caller: principalNamed(owner.store, principal), signal: AbortSignal.abort() };
    return withBase64(await trialJobs.wait(call, id, 0)) as unknown as Report;
  }),

  picture: action(z.strictObject({ principal }), ({ principal }, { owner, pages }) => {
    const picture = pages.pictures.get(principalNamed(owner.store, principal).id);
    return picture && { ...picture, jpeg: Buffer.from(picture.jpeg).toString("base64") };
  }),

  conversation: action(z.strictObject({ principal }), ({ principal }, { owner: { store } }) =>
    remarks(store, principalNamed(store, principal).id),
  ),

  say: action(
    z.strictObject({ principal, text: z.string().min(1).max(20_000) }),
    ({ principal, text }, { owner: { store, journal } }) =>
      journal.recordChange(
        () => say(store, principalNamed(store, principal).id, "owner", text),
        () => ({ action: "say", to: principal, text }),
      ),
  ),
};
