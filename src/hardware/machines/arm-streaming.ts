import type { GrantLimits } from "../../platform/access/grants.ts";
import type { ArmProfile } from "../../robot/profile.ts";
import { streamLimits } from "../../robot/streaming/limits.ts";
import { layoutOfArms } from "../../robot/vector-layout.ts";
import type { ArmEnvelope } from "../guard/trajectory-check.ts";
import type { Twin } from "../twin/twin.ts";
import type { UnitConnection } from "../units/connection.ts";
import type { Streaming } from "./machine.ts";

/** A real arm's streams run in the process that holds its port, against a collision model from its twin. */
export function armStreaming(
  { name: id, profile }: { name: string; profile: ArmProfile },
  connection: UnitConnection,
  twin: Twin | undefined,
  envelopeFor: (limits: GrantLimits) => ArmEnvelope,
): Streaming {
  return {
    async describe(limits, units) {
      const { joints, maxSpeed } = envelopeFor(limits);
      return {
        joints: Object.entries(joints).map(([name, joint]) => ({
          name,
          ...streamLimits(joint, maxSpeed),
          isJaw: name === profile.gripper?.joint,
        })),
        maxSpeed,
        layout: layoutOfArms([{ id, profile }], units),
      };
    },

    async open({ askedAt, grant, signal }) {
      const { rpc } = connection;
      const joints = (await rpc.call("status", undefined)).arm?.joints;
      const model = await twin?.guardModel({ state: twin.state, joints }, Object.keys(profile.joints));
      signal.throwIfAborted();
      await rpc.call("openStream", { askedAt, envelope: envelopeFor(grant.limits), model });
      return {
        send: (request) => rpc.call("streamTargets", { askedAt, ...request }),
        end: () => rpc.call("endStream", { askedAt }),
      };
    },

    nextObservation: async () => connection.rpc.call("nextObservation", undefined),
  };
}
