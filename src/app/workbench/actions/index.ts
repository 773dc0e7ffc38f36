import { z } from "zod";
import { isLatched, stopMark } from "../../../hardware/stop/latch.ts";
import { listPrincipals, OWNER_PRINCIPAL } from "../../../platform/access/principals.ts";
import { vec3 } from "../../../robot/geometry/schemas.ts";
import { worldNames } from "../../../sim/world-files.ts";
import { lastMessageOf } from "../conversations.ts";
import { pendingRequests } from "../grant-requests.ts";
import { PANES } from "../pages.ts";
import { accessActions } from "./access.ts";
import { action } from "./action.ts";
import { recordingActions } from "./recordings.ts";
import { recordActions } from "./records.ts";
import { unitActions, unitStatuses } from "./units.ts";

const subject = z.string();

/** Everything that the owner's page can request. Agents' secrets give no access to any of it. */
export const ACTIONS = {
  /** The page polls this several times a second, which also shows that the host is alive. */
  overview: action(
    z.strictObject({ view: z.object({ pane: z.enum(PANES), subject: subject.optional() }), busy: z.boolean() }),
    async (showing, context) => {
      const { owner, home, sources, embodiments, pages, page } = context;
      Object.assign(page, showing);
      const agents = listPrincipals(owner.store).filter(({ name }) => name !== OWNER_PRINCIPAL);
      return {
        project: sources.project.root,
        latched: isLatched(home),
        /** Resume sends this back, so that it cannot clear a later stop that the page has not shown. */
        stop: stopMark(home),
        requests: pendingRequests(owner.store),
        lastMessage: owner.store.get<{ id: number }>("SELECT max(id) AS id FROM messages")?.id ?? 0,
        worlds: embodiments.all(),
        agents: agents.map(({ id, name }) => ({
          name,
          sawAt: pages.pictures.get(id)?.at,
          last: lastMessageOf(owner.store, id),
        })),
        units: await unitStatuses(context),
      };
    },
  ),

  call: action(z.strictObject({ tool: z.string(), input: z.looseObject({}) }), ({ tool, input }, { call }) =>
    call(tool, input),
  ),

  worldNames: action(z.strictObject({}), (_, { sources }) => worldNames(sources)),
  viewerScene: action(z.strictObject({ subject }), ({ subject }, { worldViews }) => worldViews.viewerScene(subject)),
  watch: action(z.strictObject({ subject, cursor: z.number().optional() }), ({ subject, cursor }, { worldViews }) =>
    worldViews.watch(subject, cursor),
  ),

  /** In any principal's simulated world. */
  reach: action(
    z.strictObject({ embodimentId: z.string(), robotId: z.string(), target: vec3 }),
    async ({ embodimentId, ...payload }, { owner, worldViews, pages }) => {
      const record = owner.journal.append({ type: "owner", principal: null, action: "ik", embodimentId, ...payload });
      await pages.unlessStopped(record);
      await worldViews.inWorld(embodimentId, (world) => world.call("act", { action: { name: "ik", payload } }));
    },
  ),

  ...unitActions,
  ...accessActions,
  ...recordActions,
  ...recordingActions,
};
