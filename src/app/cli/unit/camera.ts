import { resolve } from "node:path";
import { Cameras } from "../../../hardware/cameras/cameras.ts";
import type { Frame } from "../../../hardware/cameras/frame.ts";
import { isHttpUrl, isRtspUrl, isVideoFile } from "../../../hardware/cameras/source.ts";
import { REAL_CAMERA } from "../../../hardware/units/description.ts";
import { refuseLeader, type Unit } from "../../../hardware/units/registry.ts";
import type { UnitCamera } from "../../../hardware/units/unit.ts";
import { ArmatureError, findNamed, invalid, listed } from "../../../platform/errors.ts";
import { DEFAULT_LIMITS } from "../../../platform/limits.ts";
import { checkName } from "../../../platform/parse.ts";
import { Home } from "../../../platform/store/home.ts";
import { rotate } from "../../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { add, scale } from "../../../robot/geometry/vector.ts";
import { toolPose } from "../../../robot/kinematics/forward-kinematics.ts";
import type { WorldDefinition } from "../../../sim/definition.ts";
import { type CommonOptions, numbersIn } from "../options.ts";
import { ask, confirm, print, printJson, say } from "../terminal.ts";
import { type Angles, type ArmUnit, isArmUnit, withLimpArm } from "./limp-arm.ts";
import { changeUnit, readUnit, voidsGrants } from "./registry.ts";
import { checkFit, MIN_MARKS, millimetres } from "./table-fit.ts";
import { withPictures } from "./temp-pictures.ts";
import { withTwin } from "./twin-files.ts";

interface CameraOptions extends CommonOptions {
  source?: string;
  name?: string;
  on?: string;
  fov?: number;
  skipTable?: boolean;
  remove?: boolean;
}

const isUrl = (source: string): boolean => isHttpUrl(source) || isRtspUrl(source);

/** Its errors do not repeat the address, which may hold a password. */
function sourceFrom(text: string): string {
  const valid = isUrl(text) ? URL.canParse(text) : text && !text.includes("://");
  if (!valid) throw invalid("A camera is a webcam, such as /dev/video0, or an http://, https:// or rtsp:// URL.");
  return isVideoFile(text) ? resolve(text) : text;
}

/** Shows only a URL's host, since any other part may hold a password. */
function shown(source: string): string {
  return isUrl(source) ? `at ${new URL(source).protocol}//${new URL(source).host}` : source;
}

/** One picture, with an error that is meant for the owner. */
export async function takePicture(camera: Pick<UnitCamera, "name" | "source">): Promise<Frame> {
  const cameras = new Cameras(DEFAULT_LIMITS);
  try {
    return await cameras.frame(camera);
  } catch (error) {
    throw new ArmatureError(
      "device_fault",
      `The camera ${camera.name} gave no picture (${(error as ArmatureError).details.reason}). Check its address, and that no other program is using it. A host keeps a webcam for a while after each picture.`,
    );
  } finally {
    cameras.close();
  }
}

function fingertipOf({ id, profile }: ArmUnit, twin: WorldDefinition, home: Home): Promise<(joints: Angles) => Vec3> {
  return withTwin(home, id, twin, async (world) => {
    const toolAt = toolPose(await world.call("kinematics", {}));
    const { robots } = await world.call("describe", { embodimentId: id });
    const tip = scale(robots[0].tool.approachAxis, profile.tip ?? 0);
    return (joints) => {
      const { position, quat } = toolAt(joints);
      return add(position, rotate(quat, tip));
    };
  });
}

/** Resolves to undefined when the owner has no more marks. */
async function askPixel(
  mark: number,
  { width, height }: { width: number; height: number },
): Promise<[number, number] | undefined> {
  const mayEnd = mark > MIN_MARKS;
  for (;;) {
    const answer = await ask(`Pixel of mark ${mark}, as COLUMN,ROW${mayEnd ? ", or Enter if that was all" : ""}: `);
    if (!answer && mayEnd) return undefined;
    const [u, v, ...more] = numbersIn(answer);
    if (u >= 0 && u < width && v >= 0 && v < height && !more.length) return [u, v];
    say(
      `Give a column below ${width} and a row below ${height}, counted from the top left. It takes ${MIN_MARKS} marks or more.`,
    );
  }
}

function findTable(
  unit: ArmUnit,
  twin: WorldDefinition,
  camera: Pick<UnitCamera, "name" | "source">,
  options: CommonOptions,
): Promise<Pick<UnitCamera, "width" | "height" | "points">> {
  return withLimpArm(unit, options, (measure) =>
    withPictures(async (save) => {
      const fingertipAt = await fingertipOf(unit, twin, new Home(options.home));
      await ask(
        `\nFix the camera in place. Make ${MIN_MARKS} or more marks on the table, spread over all that the arm reaches.\nMove the arm clear of them, and press Enter: `,
      );
      const { jpeg, width, height } = await takePicture(camera);
      say(`Open ${save("table", jpeg)} in a viewer that shows pixel coordinates. It is ${width} by ${height}.`);
      const points: UnitCamera["points"] = [];
      for (;;) {
        const pixel = await askPixel(points.length + 1, { width, height });
        if (!pixel) return { width, height, points };
        await ask("Touch that mark with the tool's tip, pointing down, and press Enter: ");
        points.push({ pixel, position: fingertipAt(await measure()) });
      }
    }),
  );
}

/** The camera that a command with no --name is about. */
function onlyCamera({ name, cameras = [] }: Unit): UnitCamera | undefined {
  if (cameras.length < 2) return cameras[0];
  throw invalid(`${name} has several cameras. Give --name, with a new name or one of: ${listed(namesOf(cameras))}.`);
}

const namesOf = (cameras: UnitCamera[]): string[] => cameras.map(({ name }) => name);

async function removeCamera(unit: Unit, options: CameraOptions): Promise<void> {
  const { name, cameras: before = [] } = unit;
  const camera = options.name === undefined ? onlyCamera(unit) : findNamed("camera", options.name, before);
  if (!camera) throw new ArmatureError("not_found", `${name} has no camera.`);
  await confirm(`Take the camera ${camera.name} from ${name}.\n${voidsGrants(name)}`);
  const cameras = before.filter((other) => other !== camera);
  await changeUnit(options, unit, { cameras }, "unit camera");
  if (options.json) return printJson({ name, camera: cameras.length > 0, cameras: namesOf(cameras) });
  return print(cameras.length ? `${name} still has: ${listed(namesOf(cameras))}.` : `${name} has no camera now.`);
}

/** Only a twin knows an arm's links. */
async function checkLink({ id, twin }: Unit, link: string, options: CommonOptions): Promise<void> {
  if (!twin) return void checkName(link);
  await withTwin(new Home(options.home), id, twin, (world) =>
    world.call("describe", { embodimentId: id, frames: [link] }),
  );
}

/** The camera as the owner describes it, and the one whose place it takes: that with its name, or with its source. */
async function describedCamera(
  unit: Unit,
  options: CameraOptions,
): Promise<{ camera: Omit<UnitCamera, "width" | "height" | "points">; replaced?: UnitCamera }> {
  const { cameras = [] } = unit;
  const named = options.name === undefined ? onlyCamera(unit) : cameras.find(({ name }) => name === options.name);
  const before = named ?? (cameras.length === 1 ? cameras[0] : undefined);
  // Asking keeps a password out of the arguments, which every user of this computer can see.
  const keep = before ? `, or Enter for that of ${before.name}` : "";
  const source = sourceFrom(options.source ?? ((await ask(`The webcam or URL${keep}: `)) || (before?.source ?? "")));
  const same = cameras.find((camera) => camera.source === source);
  if (same && named && same !== named)
    throw invalid(`That is already the camera ${same.name}. Remove one of the two first, with --remove --name.`);
  const { fov = same?.fov, on = same?.on, name = named?.name ?? REAL_CAMERA } = options;
  return { camera: { name, source, on, fov }, replaced: named ?? same };
}

export async function setCamera(name: string, options: CameraOptions): Promise<void> {
  const unit = await readUnit(name, options);
  refuseLeader(unit);
  if (options.remove) return removeCamera(unit, options);
  if (options.name !== undefined) checkName(options.name);
  if (options.name === "twin") throw invalid('"twin" is the name of the twin\'s camera. Choose another --name.');
  if (options.on !== undefined) await checkLink(unit, options.on, options);
  const { camera: described, replaced } = await describedCamera(unit, options);
  const twin = options.skipTable || described.on !== undefined ? undefined : unit.twin;
  const place = [described.on && `on ${described.on}`, replaced && `in place of ${replaced.name}`];
  const what = [described.name, shown(described.source), ...place].filter(Boolean).join(", ");
  const table = twin
    ? "You then touch marks on the table with the limp arm. Nothing moves by itself."
    : "It gives pictures only, and `locate` will not work.";
  await confirm(
    `Give ${name} the camera ${what}. Agents that may read ${name} will see all that it sees.\n${table}\n${voidsGrants(name)}`,
  );

  const { width, height } = await takePicture(described);
  const view =
    twin && isArmUnit(unit) ? await findTable(unit, twin, described, options) : { width, height, points: [] };
  const camera = { ...described, ...view };
  const error = twin && checkFit(camera);
  const before = unit.cameras ?? [];
  const cameras = replaced ? before.with(before.indexOf(replaced), camera) : [...before, camera];
  await changeUnit(options, unit, { cameras }, "unit camera");
  const marks = view.points.length;
  if (options.json) return printJson({ name, camera: true, cameras: namesOf(cameras), width, height, marks, error });
  const fit =
    error === undefined
      ? ""
      : ` Its ${marks} marks fit within ${millimetres(error)}. Run this again if the camera or the arm's base moves.`;
  return print(`${name} has a camera of ${width} by ${height}.${fit}\nIts cameras: ${listed(namesOf(cameras))}.`);
}
