import { execFile, spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { startRig } from "../../hardware/devices.ts";
import { BARE_ENV, ROOT, Site } from "../../support/host.ts";
import { grant } from "../../support/rig.ts";

const PYTHON = process.env.ARMATURE_PYTHON ?? "python3";
const hasTools =
  spawnSync(PYTHON, [
    "-c",
    "import build, gymnasium, msgpack, PIL, pytest, setuptools, websockets; assert gymnasium.__version__ >= '1'",
  ]).status === 0;

describe.skipIf(!hasTools)(
  "the Python SDK, with pytest, gymnasium, pillow, websockets, msgpack and build",
  { timeout: 300_000 },
  () => {
    let site, agent;
    beforeAll(async () => {
      site = await Site.start();
      agent = await site.agent("script");
    });
    afterAll(() => site.close());

    function run(program, args, cwd, more = {}) {
      const secrets = { COMMANDAGI_API_KEY: agent.apiKey, COMMANDAGI_CREDENTIAL: agent.credential };
      const env = { ...BARE_ENV, ARMATURE_HOME: site.home, PYTHONDONTWRITEBYTECODE: "1", ...secrets, ...more };
      return promisify(execFile)(program, args, { cwd, env, timeout: 280_000 }).catch((error) => {
        throw new Error(`${error.message}\n${error.stdout}`);
      });
    }

    it("passes its own tests against a real host, and leaves the arm short of a dead script's goal", async () => {
      const rig = await startRig(site, "koch");
      onTestFinished(() => rig.close());
      await grant(site, agent, rig.name);
      const { stdout } = await run(
        PYTHON,
        ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short"],
        join(ROOT, "python"),
        { ARMATURE_TEST_UNIT: rig.name },
      );
      expect(stdout).toMatch(/\d+ passed(?!.*skipped)/);
      const { joints } = await rig.atRest();
      expect(joints.wrist_roll.position).toBeCloseTo(0.2, 2);
      expect(joints.shoulder_pan.position).toBeGreaterThan(0.04);
      expect(joints.shoulder_pan.position).toBeLessThan(1);
    });

    it("runs the docs' first example from its wheel, in a clean environment", async () => {
      const [source, clean] = [join(site.folder, "source"), join(site.folder, "clean")];
      cpSync(join(ROOT, "python"), source, { recursive: true });
      await run(PYTHON, ["-m", "build", "--wheel", "--no-isolation"], source);
      await run(process.env.ARMATURE_OLDEST_PYTHON ?? PYTHON, ["-m", "venv", clean], source);
      const [wheel, python] = [join(source, "dist", readdirSync(join(source, "dist"))[0]), join(clean, "bin/python")];
      await run(python, ["-m", "pip", "install", "--no-index", wheel], site.folder);
      const [[, first], ...others] = readFileSync(join(ROOT, "docs/python.md"), "utf8").matchAll(
        /^```python\n([\s\S]*?)^```/gm,
      );
      const typed =
        "import armature, pathlib; print(jpeg[:2].hex(), pathlib.Path(armature.__file__).with_name('py.typed').exists())";
      expect((await run(python, ["-c", first + typed], site.folder)).stdout).toBe("ffd8 True\n");
      for (const [, code] of others)
        expect((await run(PYTHON, ["-c", code], site.folder, { PYTHONPATH: join(source, "src") })).stdout).not.toBe("");
      expect((await agent.call("list_embodiments")).embodiments).toEqual([]);
    });
  },
);
