// Small models of arms and grippers. No name in them says what a part is for.

const servo = (joint, range, more = "") =>
  `<position name="${joint}" joint="${joint}" kp="2000" kv="60" ctrlrange="${range}" ${more}/>`;
const box = (size, pos) => `<geom type="box" size="${size}" pos="${pos}" mass="0.03"/>`;
const bothSides = (side) => [1, -1].map((sign) => side(sign, sign > 0 ? "a" : "b")).join("");
const PALM = box("0.015 0.05 0.01", "0 0 0.01");
const slides = bothSides(
  (
    sign,
    name,
  ) => `<body name="${name}" pos="0 0 0.02"><joint name="${name}" type="slide" axis="0 ${sign} 0" range="0 0.03" armature="0.1"/>
    ${box("0.01 0.004 0.025", `0 ${0.004 * sign} 0.025`)}</body>`,
);
const TIED = '<equality><joint joint1="b" joint2="a" solref="0.004 1" solimp="0.99 0.999 0.001"/></equality>';

/** Each points along Z from its origin, and closes along Y. `parts` go in a body, and `rest` in the document. */
export const GRIPPERS = {
  "coupled slides": {
    parts: PALM + slides,
    rest: `${TIED}<actuator>${servo("a", "0 0.03", 'forcerange="-60 60"')}</actuator>`,
  },
  "a servo for each finger": {
    parts: PALM + slides,
    rest: `<actuator>${bothSides((_, name) => servo(name, "0 0.03", 'forcerange="-30 30"'))}</actuator>`,
  },
  // Within its control range it presses on a 30 mm cube with 0.4 N.
  "a feeble servo on a tendon": {
    parts: PALM + slides,
    rest: `${TIED}<tendon><fixed name="t"><joint joint="a" coef="0.5"/><joint joint="b" coef="0.5"/></fixed></tendon>
      <actuator><general name="a" tendon="t" biastype="affine" gainprm="0.015" biasprm="0 -50 -5" ctrlrange="0 100" forcerange="-60 60"/></actuator>`,
  },
  "a motor": {
    parts: PALM + slides,
    rest: `${TIED}<actuator><motor name="a" joint="a" gear="-60" ctrlrange="-1 1"/></actuator>`,
  },
  "a velocity servo for each finger": {
    parts: PALM + slides,
    rest: `<actuator>${bothSides((_, name) => `<velocity name="${name}" joint="${name}" kv="100" ctrlrange="-0.3 0.3"/>`)}</actuator>`,
  },
  // Each finger stands on two links of 40 mm, of which one is driven.
  "parallelograms with passive joints": {
    parts:
      PALM +
      bothSides(
        (
          sign,
          name,
        ) => `<body name="${name}" pos="0 ${0.04 * sign} 0.02"><joint name="${name}" axis="${sign} 0 0" range="0 0.85" armature="0.002"/>
          ${box("0.005 0.002 0.015", "0 0 0.02")}
          <body name="${name}2" pos="0 0 0.04"><joint name="${name}2" axis="1 0 0" armature="0.001"/>${box("0.01 0.004 0.02", `0 ${-0.006 * sign} 0.025`)}</body></body>
        <body name="${name}3" pos="0 ${0.055 * sign} 0.02"><joint name="${name}3" axis="1 0 0" armature="0.001"/>${box("0.005 0.002 0.015", "0 0 0.02")}</body>`,
      ),
    rest: `${TIED}<equality>${bothSides((_, name) => `<connect body1="${name}3" body2="${name}2" anchor="0 0 0.04" solref="0.004 1" solimp="0.99 0.999 0.001"/>`)}</equality>
      <actuator><position name="a" joint="a" kp="30" kv="0.5" ctrlrange="0 0.85" forcerange="-3 3"/></actuator>`,
  },
  "one jaw on a hinge": {
    parts: `${PALM}${box("0.01 0.004 0.05", "0 -0.004 0.07")}
      <body name="a" pos="0 0.02 0.02"><joint name="a" axis="-1 0 0" range="-0.2 1.5" armature="0.01"/>${box("0.01 0.004 0.05", "0 0.004 0.05")}</body>`,
    rest: '<actuator><position name="a" joint="a" kp="50" kv="1" ctrlrange="-0.2 1.5" forcerange="-3 3"/></actuator>',
  },
};

const L_OUTLINE = [
  [-0.025, 0],
  [0.008, 0],
  [0.008, 0.06],
  [0, 0.06],
  [0, 0.006],
  [-0.025, 0.006],
];
const L_VERTICES = [-0.01, 0.01].flatMap((x) => L_OUTLINE.flatMap(([y, z]) => [x, y, z]));
const L_WALLS = L_OUTLINE.flatMap((_, at) => [at, (at + 1) % 6, at + 6, (at + 1) % 6, ((at + 1) % 6) + 6, at + 6]);
const L_ENDS = [
  [4, 5, 0],
  [4, 0, 1],
  [4, 1, 2],
  [4, 2, 3],
].flatMap(([a, b, c]) => [a, c, b, a + 6, b + 6, c + 6]);

/** The mesh `m`: a foot that reaches 25 mm inwards from the root of a blade. */
export const L_SHAPED_FINGER = `<asset><mesh name="m" vertex="${L_VERTICES.join(" ")}" face="${[...L_WALLS, ...L_ENDS].join(" ")}"/></asset>`;

export function gripperAlone({ parts, rest }, placed = "") {
  return `<mujoco><compiler angle="radian"/><worldbody><body name="p" ${placed}>${parts}</body></worldbody>${rest}</mujoco>`;
}

/** Six joints, which at zero lie stretched out along X at the height `z`. The last link ends 30 mm past its joint. */
export function sixAxisArm({ parts = "", rest = "" } = {}, { z = 0.15, lastJoint = "j6" } = {}) {
  const links = [
    ["j1", "0 0 1", `0 0 ${z}`, 0.001],
    ["j2", "0 1 0", "0 0 0", 0.3],
    ["j3", "0 1 0", "0.3 0 0", 0.15],
    ["j4", "1 0 0", "0.15 0 0", 0.15],
    ["j5", "0 1 0", "0.15 0 0", 0.04],
  ];
  const open = links.map(
    ([
      name,
      axis,
      pos,
      length,
    ]) => `<body name="l${name}" pos="${pos}"><joint name="${name}" axis="${axis}" range="-2.8 2.8" armature="0.2"/>
      <geom type="capsule" size="0.015" fromto="0 0 0 ${length} 0 0" mass="0.3"/>`,
  );
  const last = `<body name="end" pos="0.06 0 0" euler="0 1.5707963268 0"><joint name="${lastJoint}" range="-3 3" armature="0.2"/>
    <geom type="cylinder" size="0.02 0.015" pos="0 0 0.015" mass="0.1"/><body name="p" pos="0 0 0.03">${parts}</body></body>`;
  const servos = [...links.map(([name]) => servo(name, "-2.8 2.8")), servo(lastJoint, "-3 3")];
  return `<mujoco><compiler angle="radian"/><worldbody>${open.join("")}${last}${"</body>".repeat(links.length)}</worldbody>
    <actuator>${servos.join("")}</actuator>${rest}</mujoco>`;
}
