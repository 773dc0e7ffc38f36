import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Home } from "../../../src/platform/store/home.ts";
import { Store } from "../../../src/platform/store/store.ts";
import { temporaryFolder } from "../../support/host.ts";

test("a reader that leaves a long result early still sees later writes", async () => {
  const home = new Home(temporaryFolder());
  const [reader, writer] = [await Store.open(home), await Store.open(home)];
  onTestFinished(() => {
    for (const store of [reader, writer]) store.close();
    rmSync(home.path, { recursive: true });
  });
  const add = (id) => writer.run("INSERT INTO runs VALUES (?, 'p', 'u', NULL, 'h', NULL, 'done', 't', NULL)", `${id}`);
  await writer.write(() => Array.from({ length: 500 }, (_, id) => add(id)));
  const [first] = reader.each("SELECT id FROM runs ORDER BY rowid");
  await writer.write(() => add("late"));
  expect([first, reader.get("SELECT count(*) AS runs FROM runs")]).toEqual([{ id: "0" }, { runs: 501 }]);
});

test("text with a NUL is read back whole", async () => {
  const home = new Home(temporaryFolder());
  const store = await Store.open(home);
  onTestFinished(() => {
    store.close();
    rmSync(home.path, { recursive: true });
  });
  await store.write(() =>
    store.run("INSERT INTO runs VALUES (?, 'p', 'u', NULL, 'h', NULL, 'done', 't', NULL)", "a\0b"),
  );
  expect(store.get("SELECT id FROM runs")).toEqual({ id: "a\0b" });
});
