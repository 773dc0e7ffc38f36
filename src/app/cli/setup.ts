import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import type { Owner } from "../../platform/access/owner.ts";
import { findPrincipal } from "../../platform/access/principals.ts";
import { installedPath } from "../../platform/install.ts";
import { openProject } from "../../platform/project/project.ts";
import { Home } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { shellQuote } from "../../platform/text.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { print, printJson } from "./terminal.ts";

export interface SetupOptions extends CommonOptions {
  project?: string;
  name?: string;
  client?: string;
}

interface Relay {
  command: string;
  args: string[];
  env: Record<string, string>;
}

/** The commands that read or change grants, or that start something which could. */
const OWNER_COMMANDS = [
  "principal",
  "grant",
  "unit",
  "resume",
  "setup",
  "host",
  "open",
  "pair",
  "model",
  "outreach",
  "market",
  "worlds close",
  "journal accept",
  "archive",
  "backup",
  "restore",
];

const pretty = (value: object): string => JSON.stringify(value, null, 2);

function denyRules(home: string): string[] {
  const commands = ["armature", "commandagi", "armature.js"].flatMap((program) =>
    OWNER_COMMANDS.map((command) => `Bash(*${program} ${command}*)`),
  );
  // In Claude Code's rules, an absolute path starts with two slashes.
  return [`Read(/${home}/**)`, `Edit(/${home}/**)`, ...commands];
}

function instructionsFor(relay: Relay, home: string): Record<string, string> {
  const servers = pretty({ mcpServers: { armature: relay } });
  const add = ["claude", "mcp", "add-json", "--scope", "user", "armature", JSON.stringify({ type: "stdio", ...relay })];
  const ownerOnly = `/\\b(armature(\\.js)?|commandagi)\\b.*\\b(${OWNER_COMMANDS.join("|")})\\b/`;
  return {
    "claude-code": `Claude Code. Run:\n\n${add.map(shellQuote).join(" ")}\n\nAdd to ~/.claude/settings.json, to keep its shell and file tools away from your grants:\n\n${JSON.stringify({ permissions: { deny: denyRules(home) } })}`,
    "claude-desktop": `Claude Desktop. Add to claude_desktop_config.json (Settings, Developer, Edit Config):\n\n${servers}`,
    cursor: `Cursor. Add to ~/.cursor/mcp.json, and keep armature off the list of commands that run unasked:\n\n${servers}`,
    vscode: `VS Code. Run "MCP: Open User Configuration", and add:\n\n${pretty({ servers: { armature: { type: "stdio", ...relay } } })}\n\nAdd to your settings, so that its terminal always asks before the owner's commands:\n\n${JSON.stringify({ "chat.tools.terminal.autoApprove": { [ownerOnly]: false } })}`,
  };
}

function freeName({ store }: Owner): string {
  for (let count = 1; ; count++) {
    const name = count === 1 ? "agent" : `agent-${count}`;
    if (!findPrincipal(store, name)) return name;
  }
}

/** Agents may read any model in the project, so a folder that holds all of the user's files is never the default. */
function defaultProject(home: Home): string | undefined {
  const here = process.cwd();
  const tooWide = here === dirname(here) || `${resolve(homedir())}/`.startsWith(`${here}/`) || here === home.path;
  return home.readConfig().project ?? (tooWide ? undefined : here);
}

export async function setUp(options: SetupOptions): Promise<void> {
  const home = new Home(options.home);
  const recorded = home.readConfig().project;
  const folder = options.project ?? defaultProject(home);
  const project = folder === undefined ? undefined : openProject(folder, home.path).root;
  const secrets = await asOwner(options, (owner) => owner.addPrincipal(options.name ?? freeName(owner)));
  if (project) await home.recordProject(project);

  // Absolute paths, since a desktop client does not start with the shell's PATH.
  const args = [installedPath("bin/armature.js"), "mcp", "--home", home.path];
  const relay = { command: process.execPath, args, env: { COMMANDAGI_CREDENTIAL: secrets.credential } };
  if (options.json)
    return printJson({ ...secrets, project: project ?? null, server: relay, deny: denyRules(home.path) });
  const stale =
    project !== recorded && runningHost(home.path)
      ? "\nA host is running on the old project. End it with `armature shutdown`."
      : "";
  const clients = Object.entries(instructionsFor(relay, home.path)).filter(
    ([client]) => (options.client ?? client) === client,
  );
  await print(
    [
      `Project    ${project ?? "an empty one in the home. Name yours with --project."}${stale}\nPrincipal  ${secrets.name}, which may use simulations and nothing real\nAPI key    ${secrets.apiKey} (COMMANDAGI_API_KEY, for the SDKs)\nCredential ${secrets.credential} (COMMANDAGI_CREDENTIAL, for MCP clients)\nThe secrets are shown only now.`,
      ...clients.map(([, text]) => `── ${text}`),
    ].join("\n\n"),
  );
}
