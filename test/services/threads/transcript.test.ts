import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { insertPrincipal, newSecrets } from "../../../src/platform/access/principals.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { Store } from "../../../src/platform/store/store.ts";
import { Threads } from "../../../src/services/threads/threads.ts";
import { Transcript } from "../../../src/services/threads/transcript.ts";
import { temporaryFolder } from "../../support/host.ts";

it("keeps a long conversation small, with every message in order and a result for every call", async () => {
  const folder = temporaryFolder();
  const store = await Store.open(new Home(folder));
  onTestFinished(() => {
    store.close();
    rmSync(folder, { recursive: true });
  });
  const principal = await store.write(() => insertPrincipal(store, "ann", newSecrets()));
  const kinds = fc.array(fc.constantFrom("message", "step", "unfinished", "unanswered"), {
    minLength: 150,
    maxLength: 300,
  });
  const property = fc.property(kinds, async (turns) => {
    const messages = await store.write(() => {
      const transcript = new Transcript(
        store,
        new Threads(store).create(principal, { agentless: false, intent: "Sort" }),
      );
      for (const [index, kind] of turns.entries()) {
        const reply = [{ type: "tool-call", toolCallId: `${index}`, toolName: "observe", input: {} }];
        const outcomes = [{ text: "x".repeat(20_000), failed: false }];
        transcript.add(
          { message: { text: `${index}` }, step: { reply, outcomes }, unfinished: { reply }, unanswered: {} }[kind],
        );
      }
      return transcript.messages([]);
    });
    const of = (role) => messages.filter((message) => message.role === role).map(({ content }) => content);
    const idsOf = (role) => of(role).map(([{ toolCallId }]) => Number(toolCallId));
    expect(JSON.stringify(messages).length).toBeLessThan(250_000);
    expect(of("user")).toEqual(["Sort", ...turns.flatMap((kind, index) => (kind === "message" ? `${index}` : []))]);
    expect(idsOf("tool")).toEqual(idsOf("assistant"));
    expect(idsOf("tool").at(-1)).toBe(turns.findLastIndex((kind) => ["step", "unfinished"].includes(kind)));
  });
  await fc.assert(property, { seed: 7, numRuns: 10 });
});
