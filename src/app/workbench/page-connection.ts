import type { WebSocket } from "ws";
import { z } from "zod";
import { Owner } from "../../platform/access/owner.ts";
import { findPrincipal, OWNER_PRINCIPAL } from "../../platform/access/principals.ts";
import type { ToolHost } from "../../platform/access/tool.ts";
import { monotonic } from "../../platform/clock.ts";
import { type ArmatureError, unknownName } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { validate } from "../../platform/parse.ts";
import { withBase64 } from "../../platform/protocol.ts";
import type { Home } from "../../platform/store/home.ts";
import type { Action, ActionContext } from "./actions/action.ts";
import { ACTIONS } from "./actions/index.ts";
import type { Page } from "./pages.ts";
import { WorldViews } from "./world-views.ts";

interface PageServices extends ToolHost, Omit<ActionContext, "owner" | "page" | "worldViews" | "call"> {
  toCallerError(error: unknown): ArmatureError;
}

const request = z.object({ id: z.number(), name: z.string(), input: z.unknown() });

/** Serves one workbench page until it closes, and then stops whatever the page set moving. */
export async function servePageConnection(socket: WebSocket, home: Home, services: PageServices): Promise<void> {
  const closed = new Promise((resolve) =>
    socket.readyState === socket.CLOSED ? resolve(0) : socket.once("close", resolve),
  );
  const owner = await Owner.open(home);
  const send = (message: object): void => socket.send(JSON.stringify(message));
  const page: Page = {
    id: newId("page"),
    view: { pane: "live" },
    busy: false,
    suggest: (view, by) => send({ suggestion: { view, by } }),
  };
  const worldViews = new WorldViews({ ...services, store: owner.store });
  const controller = new AbortController();
  const pending = new Set<Promise<void>>();

  const answer = async (text: string): Promise<void> => {
    const askedAt = monotonic();
    const { id, name, input } = request.parse(JSON.parse(text));
    const call: ActionContext["call"] = async (tool, given) => {
      const context = {
        caller: await owner.self(),
        askedAt,
        signal: controller.signal,
        memory: { worlds: [], client: page.id },
      };
      return withBase64(await services.callAs(context, tool, given)) as Record<string, unknown>;
    };
    try {
      if (!Object.hasOwn(ACTIONS, name)) throw unknownName("action", name, Object.keys(ACTIONS));
      const asked = (ACTIONS as Record<string, Action>)[name];
      send({
        id,
        result: await asked.run(validate(asked.input, input, "The form"), {
          ...services,
          owner,
          page,
          worldViews,
          call,
        }),
      });
    } catch (error) {
      send({ id, error: services.toCallerError(error).toBody() });
    }
  };
  socket.on("message", (bytes) => {
    const answering = answer(String(bytes)).catch(() => socket.terminate());
    pending.add(answering);
    void answering.finally(() => pending.delete(answering));
  });
  services.pages.open.add(page);
  socket.resume();

  await closed;
  services.pages.open.delete(page);
  controller.abort();
  const abandon = (): void => {
    const self = findPrincipal(owner.store, OWNER_PRINCIPAL);
    if (self) services.abandon(self, page.id);
  };
  // Once now, since pending answers may be slow, and again afterwards for a channel that was still opening.
  abandon();
  await Promise.all(pending);
  abandon();
  worldViews.close();
  owner.close();
}
