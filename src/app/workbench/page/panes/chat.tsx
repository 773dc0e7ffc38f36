import type { VNode } from "preact";
import type { Message } from "../../../../services/chat/rooms/schemas.ts";
import { callTool } from "../connection.ts";
import { useLoaded } from "../hooks.ts";
import { ErrorText, ListDetail, MessageLog, type PaneProps } from "../widgets.tsx";
import { OWNER } from "./units.tsx";

const MESSAGES_SHOWN = 100;

function Room({ room, lastMessage }: { room: string; lastMessage: number }): VNode {
  const read = (): Promise<{ messages: Message[] }> => callTool("read_all_messages", { room, limit: MESSAGES_SHOWN });
  const { value, error } = useLoaded(read, [lastMessage]);
  const lines = (value?.messages ?? []).map(({ id, from_agent, to_agent, priority, content, timestamp }) => ({
    id,
    from: `${from_agent}${to_agent === "all" ? "" : ` → ${to_agent}`}${priority === "normal" ? "" : ` (${priority})`}`,
    own: from_agent === OWNER,
    at: timestamp,
    text: content,
  }));
  const send = (content: string): Promise<unknown> => callTool("send_message", { room, from_agent: OWNER, content });
  return (
    <>
      <ErrorText>{error}</ErrorText>
      <MessageLog label={`Messages in ${room}`} lines={lines} send={send} />
    </>
  );
}

export function Chat({ overview: { lastMessage }, view, go }: PaneProps): VNode {
  const list = (): Promise<{ rooms: { name: string; agent_count: number; message_count: number }[] }> =>
    callTool("list_rooms");
  const { value: { rooms = [] } = {} } = useLoaded(list, [lastMessage]);
  // Unit events are shown in the Units pane.
  const items = rooms
    .filter(({ name }) => name !== "unit-events")
    .map(({ name, agent_count, message_count }) => ({
      id: name,
      title: name,
      detail: `${agent_count} here · ${message_count} sent`,
    }));
  const room = view.subject ?? items[0]?.id ?? "default";
  return (
    <ListDetail
      label="Rooms"
      items={items.length ? items : [{ id: room, title: room }]}
      chosen={room}
      choose={(subject) => go({ pane: "chat", subject })}
    >
      <Room key={room} room={room} lastMessage={lastMessage} />
    </ListDetail>
  );
}
