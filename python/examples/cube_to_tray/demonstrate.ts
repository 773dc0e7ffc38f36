// Puts the cube in the tray with streamed targets, as a policy will. It knows where the cube is, and the policy won't.
// Its hand is unsteady on purpose, so that the demonstrations show how to come back from a mistake.
const FPS = 15;
const [OPEN, CLOSED] = [0.65, -0.1];
/** Each frame closes this share of the way to the target, by no more than this many radians. */
const [GAIN, MAX_STEP] = [0.3, 0.07];

const goals = robot.joints();
const arm = Object.keys(goals).filter((joint) => joint !== "gripper");
const tremor = Object.fromEntries(arm.map((joint) => [joint, 0]));
const unsteadiness = 0.03 * Math.random();

const tool = () => new THREE.Vector3(...robot.tool().position);
const distance = (a: { x: number; y: number }, b: { x: number; y: number }) => Math.hypot(a.x - b.x, a.y - b.y);

/** The joints that put the tool at a point, with the gripper pointing down and its jaws opening along `yaw`. */
async function solve(point: Point, yaw: number) {
  const quat = new THREE.Quaternion().setFromEuler(new THREE.Euler(0, Math.PI / 2, yaw, "ZYX"));
  return (await robot.moveTo(point, { quat, move: false })).joints;
}

/** One frame. */
async function stepTowards(joints: Record<string, number>, gripper: number, shake = 1) {
  const farthest = Math.max(...arm.map((joint) => Math.abs(joints[joint] - goals[joint])));
  for (const joint of arm) {
    tremor[joint] = 0.6 * tremor[joint] + unsteadiness * (Math.random() - 0.5);
    goals[joint] += Math.min(GAIN, MAX_STEP / farthest) * (joints[joint] - goals[joint]) + shake * tremor[joint];
  }
  goals.gripper += THREE.MathUtils.clamp(gripper - goals.gripper, -0.13, 0.13);
  await robot.stream(goals);
  await sleep(1 / FPS);
}

/** The tool is on the fixed jaw, so it goes beside the cube. */
function graspOf({ position, quat }: WorldObject) {
  const yaw = 2 * Math.atan2(quat[3], quat[0]);
  return {
    yaw,
    point: new THREE.Vector3(position[0] - 0.019 * Math.cos(yaw), position[1] - 0.019 * Math.sin(yaw), 0.013),
  };
}

let grasp = graspOf(world.object("cube"));
for (; tool().distanceTo(grasp.point) > 0.005; grasp = graspOf(world.object("cube"))) {
  // It comes down only as it lines up.
  const height = THREE.MathUtils.clamp(5 * (distance(tool(), grasp.point) - 0.004), 0, 0.05);
  await stepTowards(
    await solve(grasp.point.clone().setZ(0.013 + height), grasp.yaw),
    OPEN,
    Math.min(1, tool().z / 0.06),
  );
}

const tray = new THREE.Vector3(...world.object("tray").position).sub({ x: 0.01, y: 0.01, z: 0 }).setZ(0.055);
const atCube = await solve(grasp.point, grasp.yaw);
const aboveCube = await solve(grasp.point.clone().setZ(0.07), grasp.yaw);
const overTray = await solve(tray, 0.8);
for (let frame = 0; frame < 7; frame++) await stepTowards(atCube, CLOSED, 0);
while (tool().z < 0.04) await stepTowards(aboveCube, CLOSED, 0.3);
while (distance(tool(), tray) > 0.012) await stepTowards(overTray, CLOSED);
for (let frame = 0; frame < 14; frame++) await stepTowards(overTray, OPEN, 0.3);
