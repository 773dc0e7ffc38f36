import { resolve } from "node:path";
import { capturePicture, isSnapshotUrl, isVideoFile } from "../../../hardware/cameras/capture.ts";
import type { Unit } from "../../../hardware/units/registry.ts";
import type { UnitCamera } from "../../../hardware/units/unit.ts";
import { ArmatureError, invalid } from "../../../platform/errors.ts";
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
  fov?: number;
  skipTable?: boolean;
  remove?: boolean;
}

/** Its errors do not repeat the address, which may hold a password. */
function sourceFrom(text: string): string {
  const valid = isSnapshotUrl(text) ? URL.canParse(text) : text && !text.includes("://");
  if (!valid)
    throw new ArmatureError(
      "invalid_argument",
      "A camera is a webcam, such as /dev/video0, or an http:// or https:// URL that gives one picture.",
    );
  return isVideoFile(text) ? resolve(text) : text;
}

/** Shows only a URL's origin, since any other part may hold a password. */
function shown(source: string): string {
  return isSnapshotUrl(source) ? `a snapshot URL at ${new URL(source).origin}` : source;
}

/** As `capturePicture`, with an error that is meant for the owner. */
export function takePicture(source: string): ReturnType<typeof capturePicture> {
  return capturePicture(source).catch((error: ArmatureError) => {
    throw new ArmatureError(
      "device_fault",
      `The camera gave no picture (${error.details.reason}). Check its address, and that no other program is using it.`,
    );
  });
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
  source: string,
  options: CommonOptions,
): Promise<Pick<UnitCamera, "width" | "height" | "points">> {
  return withLimpArm(unit, options, (measure) =>
    withPictures(async (save) => {
      const fingertipAt = await fingertipOf(unit, twin, new Home(options.home));
      await ask(
        `\nFix the camera in place. Make ${MIN_MARKS} or more marks on the table, spread over all that the arm reaches.\nMove the arm clear of them, and press Enter: `,
      );
      const { jpeg, width, height } = await takePicture(source);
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

async function removeCamera(unit: Unit, options: CommonOptions): Promise<void> {
  if (!unit.camera) throw new ArmatureError("not_found", `${unit.name} has no camera.`);
  await confirm(`Take the camera from ${unit.name}.\n${voidsGrants(unit.name)}`);
  await changeUnit(options, unit, { camera: undefined }, "unit camera");
  return options.json ? printJson({ name: unit.name, camera: false }) : print(`${unit.name} has no camera now.`);
}

export async function setCamera(name: string, options: CameraOptions): Promise<void> {
  const unit = await readUnit(name, options);
  if (options.remove) return removeCamera(unit, options);
  if (options.name !== undefined) checkName(options.name);
  if (options.name === "twin") throw invalid('"twin" is the name of the twin\'s camera. Choose another --name.');
  // Asking keeps a password out of the arguments, which every user of this computer can see.
  const keep = unit.camera ? ", or Enter for the same as before" : "";
  const source = sourceFrom(
    options.source ?? ((await ask(`The webcam or snapshot URL${keep}: `)) || (unit.camera?.source ?? "")),
  );
  const same = source === unit.camera?.source ? unit.camera : undefined;
  const { fov = same?.fov, name: called = same?.name } = options;
  const twin = options.skipTable ? undefined : unit.twin;
  const table = twin
    ? "You then touch marks on the table with the limp arm. Nothing moves by itself."
    : "It gives pictures only, and `locate` will not work.";
  await confirm(
    `Give ${name} the camera ${shown(source)}. Agents that may read ${name} will see all that it sees.\n${table}\n${voidsGrants(name)}`,
  );

  const { width, height } = await takePicture(source);
  const view = twin && isArmUnit(unit) ? await findTable(unit, twin, source, options) : { width, height, points: [] };
  const camera = { name: called, source, fov, ...view };
  const error = twin && checkFit(camera);
  await changeUnit(options, unit, { camera }, "unit camera");
  if (options.json) return printJson({ name, camera: true, width, height, marks: view.points.length, error });
  const fit =
    error === undefined
      ? ""
      : ` Its ${view.points.length} marks fit within ${millimetres(error)}. Run this again if the camera or the arm's base moves.`;
  return print(`${name} has a camera of ${width} by ${height}.${fit}`);
}
