import { type Command, Option } from "commander";
import { DEFAULT_PORT } from "../../../platform/protocol.ts";
import { wholeNumber, wordList } from "../options.ts";
import { queueOption, run, withJson, workersOption } from "./declare.ts";

const host = () => import("../host.ts");
const calls = () => import("../call.ts");

export function addHostingCommands(program: Command): void {
  run(
    program
      .command("demo")
      .description("launch the warehouse over MCP, move the arm and write a picture")
      .option("--out <file>", "where the JPEG goes", "armature-demo.jpg"),
    async (options) => (await import("../demo.ts")).runDemo(options),
  );

  run(
    withJson(program, "init", "start a project: a world, a program and its trials").argument(
      "[dir]",
      "its folder",
      ".",
    ),
    async (folder, options) => (await import("../init.ts")).initProject(folder, options),
  );

  run(
    withJson(program, "setup", "record the project, make a principal, and print what to paste into an MCP client")
      .option("--project <dir>", "the folder that agents' paths start from (default: the recorded one, or this one)")
      .option("--name <name>", "the new principal's name (default: agent)")
      .addOption(
        new Option("--client <client>", "print the settings for this client only").choices([
          "claude-code",
          "claude-desktop",
          "cursor",
          "vscode",
        ]),
      ),
    async (options) => (await import("../setup.ts")).setUp(options),
  );

  run(
    program
      .command("host")
      .description("run the host")
      .option("--project <dir>", "the folder that agents' paths start from (default: the one that setup recorded)")
      .option("--port <n>", "the first of three ports; 0 picks free ones", wholeNumber(0, 65532), DEFAULT_PORT)
      .option("--any-port", "take free ports if those are in use")
      .option("--bind <address>", "where the API endpoint listens (default: 127.0.0.1)")
      .option("--tls-cert <file>", "the API endpoint's certificate, in PEM")
      .option("--tls-key <file>", "its key")
      .option("--behind-proxy", "a proxy provides the API endpoint's TLS")
      .option("--sites-url <origin>", "where a proxy serves the sites' port")
      .addOption(queueOption())
      .addOption(workersOption(0)),
    async (options) => (await host()).runHost(options),
  );

  run(
    program
      .command("open")
      .description("open the owner's workbench in a browser; start a host if none runs (asks on a terminal)")
      .option("--no-browser", "only print the link"),
    async (options) => (await import("../open.ts")).openWorkbench(options),
  );

  run(program.command("shutdown").description("end the running host, saving its worlds"), async (options) =>
    (await import("../shutdown.ts")).shutDown(options),
  );

  run(
    program
      .command("mcp")
      .description("speak MCP on stdio, relayed to the host; start one if none runs")
      .option("--credential-file <file>", "read the credential here, and not from COMMANDAGI_CREDENTIAL")
      .option("--tools <groups>", "offer only these groups of tools, such as worlds,account", wordList),
    async (options) => (await import("../relay.ts")).runRelay(options),
  );

  run(
    program
      .command("call <tool>")
      .description("call one tool, with COMMANDAGI_API_KEY or COMMANDAGI_CREDENTIAL")
      .option("--json <arguments>", "a JSON object, or - to read it from standard input", "{}")
      .option("--out <file>", "write the result's JPEG here"),
    async (tool: string, options: { json: string; home?: string }) => (await calls()).call(tool, options.json, options),
  );

  run(
    withJson(program, "chat [room]", "read a chat room, and send it what you type")
      .option("--name <name>", "your name there (default: your account's)")
      .option("--last <n>", "how many earlier messages to show", wholeNumber(1, 1000), 30)
      .option("--follow", "with no terminal, go on printing what comes")
      .option(
        "--credential-file <file>",
        "act as this principal (default: COMMANDAGI_CREDENTIAL, then one of your own)",
      ),
    async (room, options) => (await import("../chat.ts")).runChat(room, options),
  );

  run(withJson(program, "whoami", "say whose secret is set, and what it may do"), async (options) =>
    (await calls()).call("whoami", {}, options),
  );

  run(
    withJson(
      program.command("threads").description("threads on the API endpoint"),
      "create",
      "start a thread",
    ).requiredOption("--intent <text>", "what it is for"),
    async (options: { intent: string; home?: string }) =>
      (await calls()).call("create_thread", { intent: options.intent }, options),
  );
}
