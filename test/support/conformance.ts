import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";

const SUITE = createRequire(import.meta.url).resolve("@modelcontextprotocol/conformance/dist/index.js");

/** Its exit status is no guide, as the scenarios that need sample tools fail. */
function runSuite(...args) {
  return new Promise((resolve) =>
    execFile(process.execPath, [SUITE, ...args], { timeout: 100_000, maxBuffer: 2 ** 26 }, (_, out, errors) =>
      // A stack trace quotes the suite's minified source, a line of which fills many screens.
      resolve(`${out}${errors}`.replace(/^.{500,}$/gm, "…")),
    ),
  );
}

export async function listServerScenarios() {
  const output = await runSuite("list", "--server");
  const names = [...output.matchAll(/^ {2}- (\S+)/gm)].map(([, name]) => name);
  if (!names.length) throw new Error(`The suite listed no scenarios: ${output}`);
  return names;
}

/** Each scenario's checks, by its name. `folder` is for the suite's own reports. */
export async function runServerScenarios(url, folder) {
  await runSuite("server", "--url", url, "--suite", "all", "--output-dir", folder);
  return new Map(
    readdirSync(folder).map((report) => [
      report.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""),
      JSON.parse(readFileSync(join(folder, report, "checks.json"), "utf8")),
    ]),
  );
}

/** The suite cannot send a key. This adds one, and leaves all else as it came, the Host and Origin too. */
export async function proxyWithKey(target, apiKey) {
  const { hostname, port } = new URL(target);
  const server = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${apiKey}` };
    const onward = request({ hostname, port, method: incoming.method, path: incoming.url, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}
