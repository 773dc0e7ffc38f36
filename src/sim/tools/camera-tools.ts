import { z } from "zod";
import type { Permission } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { type Call, type Need, toolsOf } from "../../platform/access/tool.ts";
import type { Limits } from "../../platform/limits.ts";
import { bytesToDraw, isLargePicture } from "../../platform/picture-memory.ts";
import { fixedArray } from "../../platform/schemas.ts";
import { address, checkPictureSize, checkUnitAlone, READ } from "../arguments.ts";
import type { Address, Embodiments } from "../host/embodiments.ts";
import { type CameraView, type LocateResult, locateResult } from "../results.ts";
import type { CameraRequest, ObserveOptions } from "../world/camera.ts";

export interface CameraServices {
  limits: Limits;
  embodiments: Embodiments;
  unitCameras: {
    permission(caller: Principal, unit: string): Permission;
    observe(unit: string, options: ObserveOptions): Promise<object>;
    locate(unit: string, request: CameraRequest & { pixel: [number, number] }): Promise<LocateResult>;
  };
}

const tool = toolsOf<CameraServices>("worlds", ["host", "api"]);

const READ_UNIT = { on: "unit:*", verb: "read" } as const;

const side = z.int().min(16);
const cameraArguments = {
  unit: z
    .string()
    .optional()
    .describe(
      'A real unit, in place of a world. Its camera takes the picture; camera: "twin" renders its twin instead.',
    ),
  camera: z.string().optional().describe("One of describe_world's cameras. Default: the first."),
  width: side.default(640),
  height: side.default(480),
};

function permissionToObserve({ unit }: { unit?: string }, { unitCameras }: CameraServices, caller: Principal): Need {
  return unit === undefined ? READ : unitCameras.permission(caller, unit);
}

/** The real unit that a picture is of, or else the world. A robot in a world is a unit too, as `embodimentId/robotId`. */
function subjectOf({ unit, ...where }: Address & { unit?: string }, call: Call): string | Address {
  if (unit === undefined) return where;
  checkUnitAlone(call, where);
  return unit.includes("/") ? { embodimentId: unit.split("/")[0] } : unit;
}

/** The host scales a real camera's picture, so it reserves the memory here. A twin's worker reserves its own. */
function observeUnit(services: CameraServices, call: Call, unit: string, options: ObserveOptions): Promise<object> {
  const observe = (): Promise<object> => services.unitCameras.observe(unit, options);
  if (options.camera === "twin" || !isLargePicture(options)) return observe();
  const request = { principal: call.caller.id, signal: call.signal, cost: bytesToDraw(options) };
  return services.embodiments.pictureMemory.use(request, observe);
}

/** The tools that look through a camera, a world's or a real unit's. */
export const cameraTools = [
  tool({
    name: "observe",
    description:
      'Takes a picture with one of the world\'s cameras. It also gives the pixel box [left, top, right, bottom] of each object in view, and the camera\'s intrinsics and pose (X right, Y down, Z forward). Pass a pixel to locate to get its point in the world. Example: {"camera": "top", "labels": true}.',
    input: z.strictObject({
      ...cameraArguments,
      depth: z.boolean().optional().describe("Adds a 16-bit PNG of depths in millimetres. For one point, use locate."),
      segmentation: z.boolean().optional().describe("Adds a PNG with each object in a flat colour of its own."),
      labels: z.boolean().optional().describe("Draws each object's box and id on the picture."),
      ...address,
    }),
    effect: "reads",
    needs: READ_UNIT,
    needsFor: permissionToObserve,
    onlyDraws: ({ unit }) => unit === undefined,
    handler({ unit, embodimentId, threadId, ...given }, services, call) {
      checkPictureSize(given, services.limits);
      const [subject, options] = [
        subjectOf({ unit, embodimentId, threadId }, call),
        { ...given, maxBytes: call.pictureBytes },
      ];
      // The SDKs, whose types come from here, call the API endpoint and so see only worlds.
      if (typeof subject === "string") return observeUnit(services, call, subject, options) as Promise<CameraView>;
      return services.embodiments.useNamed(call, subject, (world) => world.call("observe", options, call.signal));
    },
  }),
  tool({
    name: "locate",
    description:
      'Turns a pixel of an observe picture into the point on the surface that it shows, in metres, and names the object. Give the same camera and size as for the picture. To go there, pass a point a little above it to ik. Example: {"pixel": [320, 240], "camera": "top"}.',
    input: z.strictObject({
      pixel: fixedArray<[number, number]>(2).describe("[u, v]: from the left, and from the top."),
      above: z
        .number()
        .min(0)
        .max(1)
        .optional()
        .describe(
          "Needed for a real camera, which cannot tell: how high the point is above the table. 0 for the table itself.",
        ),
      ...cameraArguments,
      ...address,
    }),
    output: locateResult,
    effect: "reads",
    needs: READ_UNIT,
    needsFor: permissionToObserve,
    handler({ unit, embodimentId, threadId, ...request }, services, call) {
      checkPictureSize(request, services.limits);
      const subject = subjectOf({ unit, embodimentId, threadId }, call);
      if (typeof subject === "string") return services.unitCameras.locate(subject, request);
      return services.embodiments.useNamed(call, subject, (world) => world.call("locate", request, call.signal));
    },
  }),
];
