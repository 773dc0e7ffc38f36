import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { newDraftState } from "../../src/recording/format.ts";
import { finish } from "../../src/recording/worker/finish.ts";
import { replay } from "../../src/recording/worker/replay.ts";
import { WorldRecorder } from "../../src/recording/world-recorder.ts";
import { readableAsset } from "../../src/sim/model/meshes.ts";
import { parseXml, writeXml } from "../../src/sim/model/xml.ts";
import { describeControls, describeWorld, launchNotes } from "../../src/sim/world/describe.ts";
import { World } from "../../src/sim/world/world.ts";
import { formatWorld, readWorld } from "../../src/sim/world-files.ts";
import { boxCollada, COLLADA_FACES, paintedBoxObj } from "../support/meshes.ts";
import { armUrdf, boxObj, boxStl, boxTextStl } from "../support/models.ts";
import { expectFinite, fuzz, scratchFolder } from "./fuzz.ts";

const root = scratchFolder();
process.env.ARMATURE_CACHE = join(root, "cache");
const sources = { project: { root }, limits: DEFAULT_LIMITS };
const put = (path: string, content: string | Uint8Array): void => writeFileSync(join(root, path), content);

const SIZE = [0.1, 0.2, 0.3];
const MJCF = `<?xml version="1.0"?>
<mujoco model="crane">
<compiler angle="radian" meshdir="meshes"/>
<size memory="1M"/>
<!-- two links -->
<include file="part.xml"/>
<asset><mesh name="block" file="box.stl" scale="0.2 0.2 0.2"/></asset>
<worldbody>
<geom type="plane" size="1 1 0.1"/>
<camera name="side" pos="0 -1 0.5" fovy="45"/>
<body name="boom" pos="0 0 0.3">
<joint name="slew" axis="0 0 1" range="-1 1" damping="0.1"/>
<geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/>
<body name="hook" pos="0.2 0 0"><joint name="hoist" type="slide" range="-0.1 0"/>
<geom type="mesh" mesh="block" mass="0.1"/>
<site name="tool" pos="0 0 -0.02"/>
</body></body>
</worldbody>
<actuator><position name="slew" joint="slew" kp="20" ctrlrange="-1 1"/><position joint="hoist" kp="90"/></actuator>
<keyframe><key name="home" qpos="0.5 -0.05" ctrl="0.5 -0.05"/></keyframe>
</mujoco>
`;
const URDF = armUrdf('<mesh filename="package://little/meshes/box.stl" scale="1 0.5 0.3"/>');
const YARD = {
  physics: { gravity: [0, 0, -9.81], timestep: 0.002 },
  devices: [{ id: "crane", device: "crane.xml", at: [1, 0, 0], yaw: 0.5, joints: { slew: 0.2 } }],
  objects: [
    { id: "cube", size: [0.1, 0.1, 0.1], position: [0, 0, 0.05], quat: [1, 0, 0, 0], mass: 0.2, color: "red" },
    { id: "tray", shape: "bin", size: [0.2, 0.2, 0.1], wall: 0.01, position: [0, 0.5, 0.05], fixed: true },
  ],
  scenery: [
    {
      name: "posts",
      repeat: [{ count: 2, step: [0.5, 0, 0] }],
      shapes: [{ size: [0.1, 0.1, 0.1], position: [0, -1, 0] }],
    },
  ],
  cameras: [{ id: "top", position: [0, 0, 2], lookAt: [0, 0, 0], fov: 0.8 }],
  lights: [{ direction: [0, 0, -1] }],
  randomize: { objects: { cube: { position: [0.01, 0.01, 0], mass: 0.05 } } },
};
for (const folder of ["meshes", "worlds"]) mkdirSync(join(root, folder));
put("meshes/box.stl", boxStl(SIZE));
put("part.xml", '<mujocoinclude><option timestep="0.002"/></mujocoinclude>');
put("crane.xml", MJCF);

function using<Result>(world: World, work: (world: World) => Result): Result {
  try {
    return work(world);
  } finally {
    world.dispose();
  }
}

/** What a launch tells of a world, before and after a few steps. */
function launched(name: string) {
  return using(new World(readWorld(name, sources), 1, sources), (world) => {
    const start = [describeWorld(world, "it"), launchNotes(world), describeControls(world).length, world.save()];
    for (let step = 0; step < 3; step++) world.step();
    return { start, later: world.instability() ? undefined : describeWorld(world, "it") };
  });
}

function fuzzLaunch(name: string, path: string, samples: (string | Uint8Array)[], launch = path): void {
  fuzz(`${name} launches to finite numbers`, {
    samples,
    runs: 40,
    read(_, bytes) {
      put(path, bytes);
      return launched(launch);
    },
    holds: (told) => expectFinite(told),
  });
}

const spring = { body: "cube", local: [0, 0, 0], anchor: [0, 0, 0], target: [0, 0, 1] };
const state = {
  ...using(new World(YARD, 1, sources), (world) => world.save()),
  spring: { ...spring, stiffness: 50, damping: 2, maxForce: 10, maxSpeed: 1 },
};

fuzzLaunch("an MJCF", "model.xml", [MJCF]);
fuzzLaunch("a URDF", "model.urdf", [URDF]);
const XACRO = `<robot name="stick" xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:arg name="n" default="2"/>
<xacro:property name="c" value="\${xacro.load_yaml('$(dirname)/sizes.yaml').part}"/>
<xacro:macro name="part" params="i size:=\${c.size} *axis">
<link name="l\${i}"><collision><geometry><box size="\${' '.join(str(x / 2) for x in size[::-1])}"/></geometry></collision></link>
<joint name="\${'j%d' % i}" type="revolute"><parent link="l\${i - 1}"/><child link="l\${i}"/><origin xyz="0 0 0.3"/>
<xacro:insert_block name="axis"/><limit lower="\${-c.turn}" upper="\${c['turn']}"/></joint>
<xacro:if value="\${i &lt; $(arg n)}"><xacro:part i="\${i + 1}"><xacro:insert_block name="axis"/></xacro:part></xacro:if>
</xacro:macro>
<link name="l0"/><xacro:part i="1"><axis xyz="0 1 0"/></xacro:part>
</robot>`;
const YAML = "base: &base\n  turn: !degrees 90\npart:\n  <<: *base\n  size: [0.1, 0.2, 3e-1]\n";
put("sizes.yaml", YAML);
put("odd-yaml.xacro", XACRO.replace("sizes.yaml", "odd.yaml"));
fuzzLaunch("a xacro", "model.xacro", [XACRO]);
fuzzLaunch("a xacro's YAML", "odd.yaml", [YAML], "odd-yaml.xacro");
fuzzLaunch("a world's file", "worlds/yard.json", [formatWorld(YARD)]);
for (const [format, samples] of Object.entries({ stl: [boxStl(SIZE), boxTextStl(SIZE)], obj: [boxObj(SIZE)] })) {
  put(`${format}.xml`, MJCF.replace("box.stl", `odd.${format}`));
  fuzzLaunch(`an ${format} mesh`, `meshes/odd.${format}`, samples, `${format}.xml`);
}
const MTL = "newmtl top\nKd 0.1 0.2 0.3\nd 0.5\nnewmtl side\nKd 1\nmap_Kd -s 2 2 1 -o 0.5 0 0 absent.png\n";
put("meshes/odd.mtl", MTL);
put("meshes/plain.obj", paintedBoxObj(SIZE, "odd.mtl"));
for (const [name, file, mesh, samples] of [
  ["a Collada mesh", "link.dae", "link.dae", Object.values(COLLADA_FACES).map((faces) => boxCollada(SIZE, { faces }))],
  ["an OBJ in a URDF", "link.obj", "link.obj", [paintedBoxObj(SIZE, "absent.mtl")]],
  ["an MTL", "odd.mtl", "plain.obj", [MTL]],
]) {
  put(`${file}.urdf`, armUrdf(`<mesh filename="meshes/${mesh}"/>`));
  fuzzLaunch(name, `meshes/${file}`, samples, `${file}.urdf`);
}

fuzz("a saved state launches to finite numbers", {
  samples: [JSON.stringify(state)],
  runs: 60,
  read(text) {
    put("worlds/saved.json", `${JSON.stringify(YARD).slice(0, -1)},"state":${text}}`);
    return launched("saved");
  },
  holds: (told) => expectFinite(told),
});

fuzz("XML is written as it was read", {
  samples: [MJCF, '<robot xmlns:a="b" name="a &amp; b"><a:link c:d="&#10;"/><![CDATA[ <!-- ]]><!-- -- --></robot>'],
  runs: 200,
  read: (text) => parseXml(text, "it", ["mujoco", "robot"]),
  holds(tree) {
    const written = writeXml(tree);
    expect(writeXml(parseXml(written, "it", [tree.tag]))).toBe(written);
  },
});

fuzz("a text STL becomes a whole binary one", {
  samples: [boxTextStl(SIZE)],
  runs: 150,
  read: (_, bytes) => Buffer.from(readableAsset(bytes, ".stl", "it").bytes),
  holds(stl) {
    expect(stl.length).toBe(84 + 50 * stl.readUInt32LE(80));
    for (let face = 84; face < stl.length; face += 50)
      for (let at = 12; at < 48; at += 4) expectFinite(stl.readFloatLE(face + at));
  },
});

const [draft, file] = [join(root, "run.draft"), join(root, "run.mcap")];
const about = { kind: "sim", subject: "crane", engine: "any", startedAt: 1e12, picturesPerSecond: 0 };
const taped = new World({ model: "crane.xml" }, undefined, sources);
const tape = await WorldRecorder.start(taped, sources, newDraftState(draft, about, 2 ** 24));
for (let step = 1; step <= 200; step++) {
  // The draft is appended to in each pause.
  if (step % 50 === 0) await sleep(120);
  taped.controls[0] = step / 100;
  taped.step();
}
taped.dispose();
await tape.ended;
await finish({ draft, file, allowance: 2 ** 24 });

fuzz("what is recovered of a recording replays as it was run", {
  samples: [readFileSync(draft), readFileSync(file)],
  runs: 50,
  async read(_, bytes) {
    writeFileSync(draft, bytes);
    await replay({ file: draft }).catch((error) => {
      if (error.name !== "ArmatureError") throw error;
    });
    return { finished: await finish({ draft, file, allowance: 2 ** 24 }), replayed: await replay({ file }) };
  },
  holds({ finished, replayed }) {
    expectFinite([finished, replayed]);
    expect(replayed.diverged).toBeUndefined();
  },
});
