import { z } from "zod";
import type { JournalRecord } from "../../../platform/access/journal.ts";
import { principalNamed } from "../../../platform/access/principals.ts";
import { withBase64 } from "../../../platform/protocol.ts";
import type { TrialsSummary } from "../../../programs/trials/run.ts";
import { addMessage, readConversation } from "../conversations.ts";
import { action } from "./action.ts";

const PAGE_ROWS = 100;
/** The most records that one call scans, so that a filter with few matches cannot block the host. */
const MAX_SCAN_ROWS = 20_000;
const principal = z.string();

export type Report = Omit<TrialsSummary, "causes"> & {
  causes: (Omit<TrialsSummary["causes"][number], "jpeg"> & { jpeg?: string })[];
};

export const recordActions = {
  /** Newest first. Pass the result's `before` to get older records. It is absent at the start of the journal. */
  journal: action(
    z.strictObject({ type: z.string(), principal, text: z.string(), before: z.int().optional() }),
    ({ type, principal, text, before }, { owner: { store, journal } }) => {
      const end = before ?? (store.get<{ last: number }>("SELECT max(seq) AS last FROM journal")?.last ?? 0) + 1;
      const sql = `SELECT entry FROM journal WHERE seq < ?1 AND seq >= ?1 - ${MAX_SCAN_ROWS}
        AND (?2 = '' OR entry ->> 'type' = ?2) AND (?3 = '' OR entry ->> 'principal' = ?3)
        AND (?4 = '' OR instr(lower(entry), lower(?4))) ORDER BY seq DESC LIMIT ${PAGE_ROWS}`;
      const records = store
        .all<{ entry: string }>(sql, end, type, principal, text)
        .map(({ entry }): JournalRecord => JSON.parse(entry));
      const reached = records.length === PAGE_ROWS ? records[PAGE_ROWS - 1].seq : end - MAX_SCAN_ROWS;
      return { records, before: reached > journal.start().seq + 1 ? reached : undefined };
    },
  ),

  trials: action(z.strictObject({}), (_, { owner: { store } }) =>
    store.all<
      { id: string; principal: string; savedAt: string } & Pick<TrialsSummary, "world" | "status" | "rate" | "trials">
    >(
      `SELECT trials.id, name AS principal, savedAt, summary ->> 'world' AS world, summary ->> 'status' AS status,
        summary ->> 'rate' AS rate, summary ->> 'trials' AS trials
      FROM trials JOIN principals ON principals.id = principal ORDER BY trials.rowid DESC LIMIT ${PAGE_ROWS}`,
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
    readConversation(store, principalNamed(store, principal).id),
  ),

  say: action(
    z.strictObject({ principal, text: z.string().min(1).max(20_000) }),
    ({ principal, text }, { owner: { store, journal } }) =>
      journal.recordChange(
        () => addMessage(store, principalNamed(store, principal).id, "owner", text),
        () => ({ action: "say", to: principal, text }),
      ),
  ),
};
