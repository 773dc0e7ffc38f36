import { ArmatureError, listed, unknownName } from "../../../platform/errors.ts";
import { openingAtPosition, positionAtOpening } from "../../../robot/description.ts";
import { distance, vec3At } from "../../../robot/geometry/vector.ts";
import { maxWidthOf } from "../../../robot/gripper-geometry.ts";
import type { SimulatedDevice } from "../../devices.ts";
import type { MjData, MjModel } from "../../engine.ts";
import { restingControl } from "../actuators.ts";
import type { Linkage } from "../linkage.ts";
import { ancestorsOf, JOINT, jointsAbove, nameOf } from "../tree.ts";
import { findOpposition, type Hand, type Opposition } from "./jaw-axes.ts";
import { type Jaw, reversed, showJaws } from "./jaws.ts";
import { type Measurements, measureJaws } from "./measure.ts";
import { type Mechanism, mechanismsOf, travelOf } from "./mechanism.ts";

/** With more fingers it is a hand, which no one opening describes. */
const MAX_FINGERS = 3;
/** Each way of pairing the servos' ends is tried, so their number is bounded. */
const MAX_JAW_SERVOS = 6;
/** The gap between closed jaws, as a share of the widest. Fingers on slides may be set far apart for large parts. */
const MAX_CLOSED_SHARE = { oneSided: 0.35, hinged: 0.5, sliding: 0.85 };
/** A fixed jaw ends about where the moving one does. As a share of the finger's length. */
const MAX_UNEVENNESS = 0.35;
/** A little over ±π, which exporters give a joint whose limits nobody set. */
const MAX_JAW_RANGE_RAD = 6.5;

export interface FoundGripper extends Hand {
  /** Both are missing if it is a gripper only because it was said to be. */
  opposition?: Opposition;
  measurements?: Measurements;
}

/** Finds grippers in one robot, by moving its actuators in the scratch data. */
export class GripperSearch {
  readonly #model: MjModel;
  readonly #scratch: MjData;
  readonly #linkage: Linkage;
  readonly #mechanisms: Mechanism[];
  readonly #jaws = new Map<Mechanism, Jaw | undefined>();

  constructor(model: MjModel, scratch: MjData, linkage: Linkage) {
    this.#model = model;
    this.#scratch = scratch;
    this.#linkage = linkage;
    this.#mechanisms = mechanismsOf(model, linkage);
  }

  /** Every gripper at the end of a limb, with that of the longest limb first. */
  byMechanics(): FoundGripper[] {
    const model = this.#model;
    const byPalm = new Map<number, Mechanism[]>();
    // Simulators' helper joints move no shapes.
    const solid = this.#mechanisms.filter(({ bodies }) => bodies.some((body) => model.body_geomnum[body] > 0));
    for (const mechanism of solid) {
      const link = model.body_weldid[this.#palmOf([mechanism])];
      byPalm.getOrInsert(link, []).push(mechanism);
    }
    const carriesAnother = ({ bodies, joints }: Mechanism): boolean =>
      solid.some(({ actuator: { drives } }) =>
        drives.some(({ joint }) => !joints.includes(joint) && bodies.includes(model.jnt_bodyid[joint])),
      );
    const reach = ({ palm }: Hand): number => jointsAbove(model, palm).length;
    return [...byPalm.values()]
      .flatMap((group) => {
        const ends = group.filter((mechanism) => !carriesAnother(mechanism));
        const isHand = ends.length === group.length && group.length <= MAX_FINGERS;
        // Among other limbs, only one servo that moves two fingers against each other is surely a gripper.
        const servos = ends.filter((mechanism) => (isHand || mechanism.joints.length > 1) && this.#jawOf(mechanism));
        return (
          (isHand ? this.#amongFingers(servos) : servos.map((one) => this.#best([one], false)).find(Boolean)) ?? []
        );
      })
      .sort((a, b) => reach(b) - reach(a));
  }

  /** The gripper that these actuators or joints work. */
  named(names: string[]): FoundGripper {
    const group = names.map((name) => {
      const mechanism = this.#mechanisms.find((one) => this.#namesOf(one).includes(name));
      if (!mechanism)
        throw unknownName(
          "gripper actuator",
          name,
          this.#mechanisms.map(({ actuator }) => actuator.name),
        );
      if (this.#jawOf(mechanism)) return mechanism;
      throw new ArmatureError(
        "invalid_argument",
        `${name} cannot work a gripper: that takes a servo or a motor, on joints with ranges. Give the model those.`,
      );
    });
    if (group.length > MAX_JAW_SERVOS)
      throw new ArmatureError(
        "invalid_argument",
        `A gripper has at most ${MAX_JAW_SERVOS} servos, not ${listed(names)}.`,
      );
    return this.#assumed([...new Set(group)]);
  }

  /** The gripper whose servos or joints have such names, if it has few fingers on one link. Their outer joints stay put. */
  namedLike(isFinger: (name: string) => boolean): FoundGripper | undefined {
    const group = this.#mechanisms.filter((one) => this.#namesOf(one).some(isFinger) && this.#jawOf(one));
    const roots = group.filter((one) => !group.some(({ bodies }) => bodies.includes(this.#palmOf([one]))));
    const links = new Set(roots.map((one) => this.#model.body_weldid[this.#palmOf([one])]));
    const found = links.size === 1 && roots.length <= MAX_FINGERS ? this.#assumed(roots) : undefined;
    return found?.measurements || !roots.some(({ actuator }) => actuator.motor) ? found : undefined;
  }

  /** A built-in device's, whose profile gives its joint and its ends. */
  fromProfile({ joint, open, closed, ready = open }: NonNullable<SimulatedDevice["gripper"]>): FoundGripper {
    const mechanism = this.#mechanisms.find((one) => this.#namesOf(one).includes(joint)) as Mechanism;
    const at = (position: number): number => restingControl(mechanism.actuator, () => position);
    const hand = this.#handOf(
      [mechanism],
      [{ ...(this.#jawOf(mechanism) as Jaw), open: at(open), closed: at(closed) }],
    );
    const widest = openingAtPosition({ open, closed }, ready);
    return this.#measured(hand, false, widest) ?? this.#measured(hand, true, widest) ?? hand;
  }

  /** Two moving fingers are tried before one: a finger of a pair might pass for a jaw that closes on the palm. */
  #amongFingers(group: Mechanism[]): FoundGripper | undefined {
    const singles = group.map((one) => [one]);
    const pairs = group.length > 2 ? group.map((left) => group.filter((one) => one !== left)) : [];
    for (const [oneSided, sets] of [
      [false, [...singles, ...(group.length > 1 ? [group] : []), ...pairs]],
      // Many a mechanism has a motor that swings one part towards another.
      [true, singles.filter(([one]) => !one.actuator.motor && !this.#turnsRightRound(one))],
    ] as const) {
      for (const set of sets) {
        const found = this.#best(set, oneSided);
        if (found) return found;
      }
    }
    return undefined;
  }

  /** Such a joint passes its neighbour on every turn, so it does not close on it. */
  #turnsRightRound({ joints }: Mechanism): boolean {
    const { jnt_type: types, jnt_range: ranges } = this.#model;
    return joints.some(
      (joint) => types[joint] === JOINT.hinge && ranges[2 * joint + 1] - ranges[2 * joint] > MAX_JAW_RANGE_RAD,
    );
  }

  /** If nothing is seen to close, the jaws are closed at the end that is nearer to the model's zero. */
  #assumed(group: Mechanism[]): FoundGripper {
    const model = this.#model;
    const jaws = group.map((mechanism) => {
      const jaw = this.#jawOf(mechanism) as Jaw;
      const zero = restingControl(jaw.actuator, (joint) => model.qpos0[model.jnt_qposadr[joint]]);
      return openingAtPosition(jaw, zero) > 0.5 ? reversed(jaw) : jaw;
    });
    return this.#best(group, false) ?? this.#best(group, true) ?? this.#handOf(group, jaws);
  }

  /** Of all ways to call each servo's ends open and closed, the one with the longest stroke. */
  #best(group: Mechanism[], oneSided: boolean): FoundGripper | undefined {
    let ways: Jaw[][] = [[]];
    for (const jaw of group.map((one) => this.#jawOf(one) as Jaw))
      ways = ways.flatMap((way) => [jaw, reversed(jaw)].map((next) => [...way, next]));
    // Only two fingers are measured, which says nothing of the way that a third should go.
    if (group.length > 2)
      ways = [
        ways.map((jaws) => ({ jaws, gain: this.#spreadGain(group, jaws) })).sort((a, b) => b.gain - a.gain)[0].jaws,
      ];
    const strokeOf = ({ measurements: found }: Required<FoundGripper>): number =>
      maxWidthOf(found) - Math.abs(found.closedGap);
    const [best] = ways
      .flatMap((jaws) => this.#measured(this.#handOf(group, jaws), oneSided) ?? [])
      .sort((a, b) => strokeOf(b) - strokeOf(a));
    if (!best?.jaws.some(({ travel }) => travel.hasNoStops)) return best;
    const shut = best.measurements.stroke[0].opening;
    const jaws = best.jaws.map((jaw) => ({ ...jaw, closed: positionAtOpening(jaw, shut) }));
    return this.#measured({ ...best, jaws }, oneSided) ?? best;
  }

  /** How much further the fingers' centres of mass are from each other when open than when closed. */
  #spreadGain(group: Mechanism[], jaws: Jaw[]): number {
    const { fingers } = this.#handOf(group, jaws);
    const [open, closed] = [0.75, 0.25].map((opening) => {
      showJaws(this.#model, this.#scratch, jaws, opening);
      const centres = fingers.map((body) => vec3At(this.#scratch.xipos, body));
      return centres.flatMap((a) => centres.map((b) => distance(a, b))).reduce((sum, apart) => sum + apart);
    });
    return open - closed;
  }

  #measured(hand: Hand, oneSided: boolean, widest?: number): Required<FoundGripper> | undefined {
    const model = this.#model;
    const opposition = findOpposition(model, this.#scratch, hand, oneSided);
    const measurements = opposition && measureJaws(model, this.#scratch, hand, opposition, widest);
    if (!measurements) return undefined;
    const slides = hand.jaws.every(({ travel }) =>
      travel.joints.every((joint) => model.jnt_type[joint] === JOINT.slide),
    );
    const share = MAX_CLOSED_SHARE[oneSided ? "oneSided" : slides ? "sliding" : "hinged"];
    const closes = Math.abs(measurements.closedGap) <= share * maxWidthOf(measurements);
    return closes && measurements.unevenness <= MAX_UNEVENNESS ? { ...hand, opposition, measurements } : undefined;
  }

  #handOf(group: Mechanism[], jaws: Jaw[]): Hand {
    const palm = this.#palmOf(group);
    const welds: Int32Array = this.#model.body_weldid;
    const fixed = [...this.#linkage.bodies].filter((body) => welds[body] === welds[palm]);
    return { jaws, palm, fixed, fingers: [...new Set(group.flatMap(({ bodies }) => bodies))] };
  }

  /** The last body that carries all that they move. It is the world if they move the whole robot. */
  #palmOf(group: Mechanism[]): number {
    const moved = group.flatMap(({ bodies }) => bodies);
    const lineages = moved.map((body) => ancestorsOf(this.#model, body).slice(0, -1));
    return lineages[0].findLast((body) => lineages.every((lineage) => lineage.includes(body))) ?? 0;
  }

  #jawOf(mechanism: Mechanism): Jaw | undefined {
    if (!this.#jaws.has(mechanism)) {
      const travel = travelOf(this.#model, this.#scratch, this.#linkage, mechanism);
      this.#jaws.set(
        mechanism,
        travel && { actuator: mechanism.actuator, closed: travel.from, open: travel.to, travel },
      );
    }
    return this.#jaws.get(mechanism);
  }

  #namesOf({ actuator, joints }: Mechanism): string[] {
    const { prefix } = this.#linkage;
    return [actuator.name, ...joints.map((joint) => nameOf(this.#model, "joint", joint).slice(prefix.length))];
  }
}
