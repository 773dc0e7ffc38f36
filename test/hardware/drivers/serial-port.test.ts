import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { plugIn } from "../../support/unit-setup.ts";

const MODULE = new URL("../../../dist/hardware/drivers/serial-port.js", import.meta.url);

it("delivers each reply in a process that only waits for a timeout", async () => {
  const rig = await plugIn("so101");
  // In a process of its own, since any timer of the test runner would hide a reply that is held back.
  const script = `
    import { openPort } from ${JSON.stringify(MODULE)};
    const port = await openPort(process.argv[1], 1_000_000);
    const timeout = setTimeout(() => {}, 60_000);
    let replies = 0;
    for (; replies < 20; replies++)
      await new Promise((resolve) => {
        port.onData(resolve);
        port.write(Buffer.from("ffff010201fb", "hex"));
      });
    clearTimeout(timeout);
    await port.close();
    console.log(replies);`;
  const args = ["--input-type=module", "--eval", script, rig.port];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 20_000 });
  expect(stdout).toBe("20\n");
});
