import { z } from "zod";
import { unitNamed } from "../../hardware/units/registry.ts";
import type { Gate } from "../../platform/access/gate.ts";
import { grantedFile } from "../../platform/access/granted-files.ts";
import { grantLimits } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { type Call, toolsOf } from "../../platform/access/tool.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { pollUntil } from "../../platform/poll.ts";
import { needsNoGrant } from "../../platform/project/resolve-path.ts";
import { OVER_LIMIT, waitSeconds } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import { address } from "../../sim/arguments.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { readWorld } from "../../sim/world-files.ts";
import { addMessage, PAGE_MESSAGES, readConversation } from "./conversations.ts";
import { findRequest, isInForce, markNotified, proposal, submitRequest } from "./grant-requests.ts";
import { NO_PAGE_OPEN, type Pages, type View } from "./pages.ts";

export interface WorkbenchServices {
  store: Store;
  gate: Gate;
  sources: WorldSources;
  embodiments: Embodiments;
  pages: Pages;
}

const tool = toolsOf<WorkbenchServices>("workbench", ["host"]);

const POLL_INTERVAL_MS = 100;
const note = z.string().optional();
const shown = z.object({ shown: z.boolean(), note });

const grantTerms = z.object({
  on: z.string(),
  verbs: z.array(z.string()),
  limits: grantLimits,
  expiresAt: z.string().nullable(),
});

/** Polling is enough, since a person gives the answer. */
async function waitFor(isDone: () => boolean, seconds: number, { signal }: Call): Promise<void> {
  await pollUntil(() => isDone() || signal.aborted, 1000 * seconds, POLL_INTERVAL_MS);
}

const noPageNote = ({ open }: Pages): string | undefined => (open.size ? undefined : NO_PAGE_OPEN);

function maySee({ pane, subject = "" }: View, caller: Principal, { gate, embodiments }: WorkbenchServices): boolean {
  const meets = gate.meets(caller);
  if (pane === "files") return needsNoGrant(subject) || meets({ on: `file:${subject}`, verb: "read" });
  if (pane === "agents") return subject === caller.name;
  if (pane !== "live") return false;
  if (subject.startsWith("unit:")) return meets({ on: subject as `unit:${string}`, verb: "read" });
  return (
    subject.startsWith("preview:") || embodiments.list(caller).some((own) => subject === `world:${own.embodimentId}`)
  );
}

export const workbenchTools = [
  tool({
    name: "list_panes",
    description: "Says whether the owner has the workbench open in a browser, and what each of its windows shows.",
    input: z.strictObject({}),
    output: z.object({
      open: z.boolean(),
      panes: z.array(z.object({ pane: z.string(), subject: z.string().optional().describe("If you may read it.") })),
      note,
    }),
    effect: "reads",
    needs: "identity",
    handler: (_, services, { caller }) => ({
      open: services.pages.open.size > 0,
      panes: [...services.pages.open].map(({ view }) => ({
        pane: view.pane,
        subject: maySee(view, caller, services) ? view.subject : undefined,
      })),
      note: noPageNote(services.pages),
    }),
  }),
  tool({
    name: "open_file",
    description:
      'Shows the owner a project file, in the workbench\'s editor. Example: {"path": "programs/sort.ts", "line": 12}.',
    input: z.strictObject({ path: z.string().max(1024), line: z.int().min(1).optional() }),
    output: shown,
    effect: "changes",
    needs: "identity",
    handler({ path, line }, { sources: { project }, gate, pages }, { caller }) {
      const file = grantedFile(project, path, (need) => gate.check(caller, need));
      return pages.show({ pane: "files", subject: file.path, line }, caller.name);
    },
  }),
  tool({
    name: "show_world",
    description:
      "Shows the owner a world in 3D, in the workbench: your running one, a real unit's twin, or by name, one as it starts. They then see your motions as they happen.",
    input: z.strictObject({
      ...address,
      unit: z.string().optional(),
      name: z.string().max(200).optional().describe("From list_worlds."),
    }),
    output: shown,
    effect: "changes",
    needs: "nothing",
    handler({ name, unit, ...where }, { store, gate, sources, embodiments, pages }, { caller, memory }) {
      const show = (subject: string): ReturnType<Pages["show"]> =>
        pages.show({ pane: "live", subject }, caller?.name ?? "A caller with no credential");
      if ([name, unit, where.embodimentId ?? where.threadId].filter((given) => given !== undefined).length > 1)
        throw new ArmatureError("invalid_argument", "Give one of name, unit and a running world.");
      if (name !== undefined) {
        if (readWorld(name, sources).model === name)
          throw new ArmatureError("invalid_argument", `${quoted(name)} is a model. Launch it, and show that world.`);
        return show(`preview:${name}`);
      }
      gate.check(caller, unit === undefined ? { on: "sim:*", verb: "read" } : { on: `unit:${unit}`, verb: "read" });
      if (unit !== undefined) return show(`unit:${unitNamed(store, unit).name}`);
      return show(`world:${embodiments.find({ caller: caller as Principal, memory }, where).embodimentId}`);
    },
  }),
  tool({
    name: "thread_say",
    description:
      "Says something to the owner, in your conversation in the workbench. Read their answer with thread_read.",
    input: z.strictObject({ text: z.string().min(1).max(20_000, OVER_LIMIT) }),
    output: z.object({ id: z.number(), note }),
    effect: "changes",
    needs: "identity",
    async handler({ text }, { store, pages }, { caller }) {
      const latest = readConversation(store, caller.id);
      if (latest.length === PAGE_MESSAGES && latest.every(({ from }) => from === "agent"))
        throw new ArmatureError(
          "limit",
          `The owner has not answered your last ${PAGE_MESSAGES} messages. Wait with thread_read.`,
        );
      const id = await store.write(() => addMessage(store, caller.id, "agent", text));
      return { id, note: noPageNote(pages) && `${NO_PAGE_OPEN} Your message is kept for then.` };
    },
  }),
  tool({
    name: "thread_read",
    description:
      'Reads your conversation with the owner, the oldest first. To wait for an answer: {"since": 12, "wait": true}.',
    input: z.strictObject({
      since: z.int().min(0).optional().describe("The last id that you have. Default: the last 50 messages."),
      wait: waitSeconds(false),
    }),
    output: z.object({
      messages: z.array(
        z.object({ id: z.number(), from: z.enum(["owner", "agent"]), text: z.string(), at: z.string() }),
      ),
      note,
    }),
    effect: "reads",
    needs: "identity",
    async handler({ since, wait }, { store, pages }, call) {
      const read = (): ReturnType<typeof readConversation> => readConversation(store, call.caller.id, since);
      await waitFor(() => !pages.open.size || read().length > 0, wait, call);
      return { messages: read(), note: noPageNote(pages) };
    },
  }),
  tool({
    name: "request_grant",
    endpoints: ["host", "api"],
    description:
      'Asks the owner for a grant. Only their click in the workbench makes it, perhaps on other terms, which granted then gives. To go on waiting, call again with the same terms. To ask once more after an answer, give a new reason. Example: {"on": "unit:left_arm", "verbs": ["open", "arm", "run", "command", "read"], "reason": "To run sort.ts, which passed 1000 trials.", "wait": true}.',
    input: proposal.extend({ reason: z.string().max(1000, OVER_LIMIT).default(""), wait: waitSeconds(false) }),
    output: z.object({
      id: z.string(),
      status: z.enum(["pending", "granted", "denied"]),
      granted: grantTerms.optional(),
      note,
    }),
    effect: "changes",
    needs: "identity",
    async handler({ wait, ...asked }, { store, pages }, call) {
      const id = await submitRequest(store, call.caller, asked);
      await waitFor(() => findRequest(store, id)?.status !== "pending", wait, call);
      const { status = "denied", granted, unheard } = findRequest(store, id) ?? {};
      if (unheard && !call.signal.aborted) await markNotified(store, id);
      if (!granted) return { id, status, note: status === "pending" ? noPageNote(pages) : undefined };
      return {
        id,
        status,
        granted,
        note: isInForce(store, call.caller, granted) ? undefined : "That grant has ended.",
      };
    },
  }),
];
