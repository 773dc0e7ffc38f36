import { unknownName } from "../../platform/errors.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import { fromAxes, inverse, multiply, rotate } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { cross, distance, dot, length, normalized, scale, subtract, UP, vec3At } from "../../robot/geometry/vector.ts";
import type { MjData, MjModel } from "../engine.ts";
import type { FoundGripper } from "./gripper/find-gripper.ts";
import { framesIn, type Linkage } from "./linkage.ts";
import { ancestorsOf, type Frame, JOINT, jointsAbove, poseOfFrame } from "./tree.ts";

/** The tool of a gripper whose model has no frame at its grasp point. */
const GRASP_POINT = "grasp_point";

const TOOL_NAME = /tcp|tool|grip|grasp|pinch|attach|flange|tip|effector|(^|[^a-z])eef?([^a-z]|$)/i;
/** A frame is at the grasp point if it is this near to the line of approach, and to the fingertips' end of it. */
const MAX_OFF_LINE_M = 0.012;
const MAX_PAST_TIPS_M = 0.02;
/** As a share of the depth of the jaws. */
const MAX_BEHIND_TIPS_SHARE = 0.65;

/** A site hides a body of the same name. */
export function frameNamedIn(model: MjModel, linkage: Linkage, name: string, what: string): Frame {
  const frames = framesIn(model, linkage);
  const frame = frames.findLast((one) => one.name === name);
  if (frame) return frame;
  throw unknownName(what, name, new Set(frames.map((one) => one.name)));
}

/** A frame that the model has at the grasp point, or else a new one with Z along the approach. `posed` is at zero. */
export function toolOfGripper(model: MjModel, posed: MjData, linkage: Linkage, gripper: Required<FoundGripper>): Frame {
  const { palm, fixed, opposition, measurements } = gripper;
  const [approach, closing] = opposition.axes;
  const [{ centre, tip }] = measurements.stroke;
  const near = framesIn(model, linkage)
    .filter(
      ({ body, site }) => fixed.includes(body) && (site !== undefined || !model.body_geomnum[body] || body !== palm),
    )
    .map((frame) => ({ frame, offset: subtract(poseOfFrame(posed, frame).position, centre) }))
    .filter(({ offset }) => {
      const pastTips = dot(offset, approach) - tip;
      const isOnLine = length(cross(offset, approach)) <= MAX_OFF_LINE_M;
      return isOnLine && pastTips <= MAX_PAST_TIPS_M && -pastTips <= MAX_BEHIND_TIPS_SHARE * measurements.depth;
    })
    .map(({ frame, offset }) => ({
      frame,
      rank: [+TOOL_NAME.test(frame.name), -length(offset), +(frame.site !== undefined)],
    }));
  if (near.length) return highest(near);
  const hand = poseOfFrame(posed, { body: palm });
  const y = scale(closing, dot(closing, rotate(hand.quat, [0.5, 1, 0.25])) < 0 ? -1 : 1);
  const quat = multiply(inverse(hand.quat), fromAxes(cross(y, approach), y, approach));
  return { name: GRASP_POINT, body: palm, offset: { position: toLocal(hand, centre), quat } };
}

/** On the link with the most joints behind it: a site or body named like a tool, or any site, or the outermost body. */
export function toolAtEnd(model: MjModel, posed: MjData, linkage: Linkage, fingers: Set<number>): Frame {
  const all = framesIn(model, linkage);
  const onLinks = all.filter(({ body }) => !fingers.has(body));
  return highest(
    (onLinks.length ? onLinks : all).map((frame) => {
      const { name, body, site } = frame;
      const joints = jointsAbove(model, body).filter((joint) => model.jnt_type[joint] !== JOINT.free).length;
      return {
        frame,
        rank: [
          joints,
          +TOOL_NAME.test(name),
          +(site !== undefined),
          ancestorsOf(model, body).length,
          +!model.body_geomnum[body],
          site === undefined
            ? rounded(distance(vec3At(posed.xpos, body), vec3At(posed.xpos, model.body_weldid[body])))
            : 0,
        ],
      };
    }),
  );
}

/** The tool's own axis that points away from the last joint, towards `tip`. */
export function outwardAxisOf(model: MjModel, posed: MjData, tool: Frame, tip?: Vec3): Vec3 {
  const { position, quat } = poseOfFrame(posed, tool);
  const end = tip ?? position;
  const joints = jointsAbove(model, tool.body);
  const wrist = joints.at(-1);
  const outwards = subtract(end, wrist === undefined ? position : vec3At(posed.xanchor, wrist));
  // A tool on the last joint's own origin points along that joint's axis, away from the joints before it.
  const axis = wrist === undefined ? UP : vec3At(posed.xaxis, wrist);
  const behind = joints.map((joint) => dot(axis, subtract(end, vec3At(posed.xanchor, joint))));
  const fallback = scale(axis, Math.sign(behind.findLast((along) => Math.abs(along) > 0.001) ?? 1));
  return nearestAxis(rotate(inverse(quat), length(outwards) > 0.001 ? outwards : fallback));
}

/** The first of those whose rank, compared number by number, is highest. */
function highest(ranked: { frame: Frame; rank: number[] }[]): Frame {
  return ranked.sort((a, b) => b.rank.map((value, index) => value - a.rank[index]).find(Boolean) ?? 0)[0].frame;
}

function nearestAxis(direction: Vec3): Vec3 {
  const sizes = direction.map(Math.abs);
  const largest = sizes.indexOf(Math.max(...sizes));
  return normalized(direction.map((value, axis) => (axis === largest ? value : 0)) as Vec3);
}
