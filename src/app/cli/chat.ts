import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { clearLine, createInterface, cursorTo } from "node:readline";
import { writeAtomically } from "../../platform/atomic-write.ts";
import { ArmatureError, listed, messageOf } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { Home } from "../../platform/store/home.ts";
import { printable } from "../../platform/text.ts";
import type { Page } from "../../services/chat/rooms/log.ts";
import { type Agent, EVERYONE, type Message } from "../../services/chat/rooms/schemas.ts";
import { callTool } from "../sdk/call.ts";
import { ensureHost } from "./autostart.ts";
import { givenCredential, givenEnvironment, readCredential } from "./credential.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { print, say } from "./terminal.ts";

const CHAT_PRINCIPAL = "owner-chat";
const PAGE_MESSAGES = 1000;

interface ChatOptions extends CommonOptions {
  name?: string;
  last: number;
  follow?: boolean;
  credentialFile?: string;
}

/** Shows a room, and sends each line of standard input to it. */
export async function runChat(given: string | undefined, options: ChatOptions): Promise<void> {
  const home = new Home(options.home);
  const secret = givenCredential(options.credentialFile) ?? (await ownCredential(home));
  const { hostUrl: url } = await ensureHost(home);
  const room = given || givenEnvironment().room || "default";
  const agent_name = options.name ?? userInfo().username;
  const call = <Result>(tool: string, input: object, signal?: AbortSignal): Promise<Result> =>
    callTool({ url, secret }, tool, { room, ...input }, signal) as Promise<Result>;
  const names = ({ agents }: { agents: Agent[] }): string => listed(agents.map(({ name }) => name));

  const typing = process.stdin.isTTY && process.stdout.isTTY;
  if (typing) {
    const here = names(await call("join_room", { agent_name, role: "person" }));
    say(
      `You are ${agent_name} in ${room}. Here: ${here}.\n"@name text" goes to one, /who lists them, and Ctrl-D leaves.`,
    );
  }
  const lines = createInterface({ input: process.stdin, output: typing ? process.stdout : undefined });
  // Create the iterator now, since lines that arrive before anything listens are dropped.
  const input = lines[Symbol.asyncIterator]();
  const done = new AbortController();
  let since_id = 0;
  const show = async ({ messages, more }: Page): Promise<boolean> => {
    if (typing) {
      cursorTo(process.stdout, 0);
      clearLine(process.stdout, 0);
    }
    for (const message of messages) await print(printable(options.json ? JSON.stringify(message) : lineOf(message)));
    since_id = messages.at(-1)?.id ?? since_id;
    if (typing && !done.signal.aborted) lines.prompt(true);
    return more;
  };
  const follow = async (): Promise<void> => {
    for (;;) {
      await show(await call("read_all_messages", { since_id, limit: PAGE_MESSAGES, wait: true }, done.signal));
      // Keeps a person who is only reading on the room's list.
      if (typing) await call("get_last_message_id", { agent_name }, done.signal);
    }
  };
  const handleLine = async (line: string): Promise<void> => {
    if (line.trim() === "/who") return say(names(await call("list_agents", {})));
    const [, inQuotes, word, content = line] = /^@(?:"([^"]+)"|([^\s"]+?)[:,]?)\s+(\S.*)$/s.exec(line) ?? [];
    if (!content.trim()) return;
    const sent = await call<{ note?: string }>("send_message", {
      from_agent: agent_name,
      to_agent: inQuotes ?? word,
      content,
    });
    if (sent.note) say(sent.note);
  };
  const sendInput = async (): Promise<void> => {
    for await (const line of input) {
      await handleLine(line.replace(/^\uFEFF/, "")).catch((error) => {
        if (!typing) throw error;
        say(messageOf(error));
      });
      if (typing) lines.prompt(true);
    }
  };

  try {
    await show(await call("read_all_messages", { limit: options.last }));
    if (typing) await Promise.race([sendInput(), follow()]);
    else if (options.follow) await Promise.all([sendInput(), follow()]);
    else {
      await sendInput();
      while (await show(await call("read_all_messages", { since_id, limit: PAGE_MESSAGES })));
    }
  } finally {
    done.abort();
    lines.close();
  }
  if (typing) await call("leave_room", { agent_name });
}

/** Later lines are indented, so that none can pass for another's message. */
function lineOf({ timestamp, from_agent, to_agent, priority, content }: Message): string {
  const time = new Date(timestamp).toTimeString().slice(0, 5);
  const marks = `${to_agent === EVERYONE ? "" : ` → ${to_agent}`}${priority === "normal" ? "" : ` (${priority})`}`;
  return `${time} ${from_agent}${marks}: ${content.replace(/\r?\n/g, "\n      | ")}`;
}

/** Creates an ordinary principal, on first use, for a person who has given no credential. */
async function ownCredential(home: Home): Promise<string> {
  const file = home.file("chat.credential");
  await asOwner({ home: home.path }, async (owner) => {
    if (!owner.store.get("SELECT 1 FROM principals WHERE name = ?", CHAT_PRINCIPAL))
      await writeAtomically(file, `${(await owner.addPrincipal(CHAT_PRINCIPAL)).credential}\n`, PRIVATE_FILE);
  });
  if (existsSync(file)) return readCredential(file);
  throw new ArmatureError(
    "unauthenticated",
    `${file} is missing. Set COMMANDAGI_CREDENTIAL, or run \`armature principal remove ${CHAT_PRINCIPAL}\` to start anew.`,
  );
}
