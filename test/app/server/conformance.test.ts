import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { listServerScenarios, proxyWithKey, runServerScenarios } from "../../support/conformance.ts";
import { Site } from "../../support/host.ts";

const MUST_PASS = [
  "server-initialize",
  "logging-set-level",
  "ping",
  "completion-complete",
  "tools-list",
  "resources-list",
  "resources-subscribe",
  "resources-unsubscribe",
  "prompts-list",
  "dns-rebinding-protection",
];

/** It checks nothing on a server that keeps no sessions, and says so in a warning. */
const NEEDS_SESSIONS = "server-sse-multiple-streams";

/** Each asks by name for a tool, resource or prompt that only the suite's sample server has. */
const NEED_SAMPLES = [
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-audio",
  "tools-call-embedded-resource",
  "tools-call-mixed-content",
  "tools-call-with-logging",
  "tools-call-error",
  "tools-call-with-progress",
  "tools-call-sampling",
  "tools-call-elicitation",
  "json-schema-2020-12",
  "elicitation-sep1034-defaults",
  "elicitation-sep1330-enums",
  "server-sse-polling",
  "resources-read-text",
  "resources-read-binary",
  "resources-templates-read",
  "prompts-get-simple",
  "prompts-get-with-args",
  "prompts-get-embedded-resource",
  "prompts-get-with-image",
];

// On the API endpoint: the suite expects a loopback Origin to be served, and the host endpoint refuses every Origin.
describe("the MCP conformance suite", () => {
  let site;
  let proxy;
  let reports;
  beforeAll(async () => {
    site = await Site.start();
    proxy = await proxyWithKey(site.info.apiUrl, (await site.agent("conformance")).apiKey);
    reports = await runServerScenarios(`${proxy.url}/mcp`, join(site.folder, "reports"));
  });
  afterAll(async () => {
    proxy?.close();
    await site?.close();
  });

  it("has no server scenario but those listed here", async () => {
    expect((await listServerScenarios()).sort()).toEqual([...MUST_PASS, NEEDS_SESSIONS, ...NEED_SAMPLES].sort());
  });

  function verdictsOf(scenario) {
    return reports.get(scenario).filter(({ status }) => status !== "INFO");
  }

  it.each(MUST_PASS)("passes %s", (scenario) => {
    const verdicts = verdictsOf(scenario);
    expect(verdicts).not.toHaveLength(0);
    for (const { id, status, errorMessage } of verdicts) expect(status, `${id}: ${errorMessage}`).toBe("SUCCESS");
  });

  it(`only warns in ${NEEDS_SESSIONS} that the host keeps no sessions`, () => {
    expect(verdictsOf(NEEDS_SESSIONS)).toMatchObject([{ id: `${NEEDS_SESSIONS}-session`, status: "WARNING" }]);
  });
});
