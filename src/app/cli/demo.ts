import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type CallToolResult, Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { ArmatureError } from "../../platform/errors.ts";
import { VERSION } from "../../platform/install.ts";
import { Home } from "../../platform/store/home.ts";
import { authorization } from "../sdk/call.ts";
import type { Result } from "../sdk/types.ts";
import { startHost } from "../server/host.ts";
import { standardErrorLog } from "./host.ts";
import { asOwner } from "./owner.ts";
import { print } from "./terminal.ts";

/** It has a host and a home of its own, and leaves nothing behind but the picture. */
export async function runDemo({ out }: { out: string }): Promise<void> {
  const home = await mkdtemp(join(tmpdir(), "armature-demo-"));
  try {
    const { credential } = await asOwner({ home }, (owner) => owner.addPrincipal("demo"));
    const host = await startHost(new Home(home), { port: 0 }, standardErrorLog());
    await runDemoCalls(host.info.hostUrl, credential, resolve(out)).finally(host.close);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

async function runDemoCalls(hostUrl: string, credential: string, out: string): Promise<void> {
  const client = new Client({ name: "armature-demo", version: VERSION }, { versionNegotiation: { mode: "auto" } });
  await client.connect(
    new StreamableHTTPClientTransport(new URL("/mcp", hostUrl), {
      requestInit: { headers: authorization(credential) },
    }),
  );
  const call = async (name: string, input: Record<string, unknown>): Promise<CallToolResult> => {
    await print(`${name} ${JSON.stringify(input)}`);
    const result = await client.callTool({ name, arguments: input });
    const [first] = result.content;
    if (result.isError && first.type === "text") throw ArmatureError.fromBody(JSON.parse(first.text).error);
    return result;
  };

  const world = (await call("launch", { world: "simulation/warehouse" })).structuredContent as Result<"launch">;
  await print(`  ${world.objects.length} objects, and the cameras ${world.cameras.join(", ")}`);
  const move = (await call("ik", { target: [0.3, 0, 0.4] })).structuredContent as Result<"ik">;
  await print(
    `  the tool is ${(1000 * move.error).toFixed(3)} mm from the target, after ${move.simTime} simulated seconds`,
  );
  const { content } = await call("observe", { width: 1280, height: 720 });
  for (const block of content) if (block.type === "image") await writeFile(out, block.data, "base64");
  await print(`  wrote ${out}`);
  await client.close();
}
