import { EventEmitter } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InvalidArgumentError } from "commander";
import { expect } from "vitest";
import { z } from "zod";
import { parseLine } from "../../src/app/cli/completion.ts";
import { addRange, addTravel, boxFrom, fieldOfView } from "../../src/app/cli/options.ts";
import { expiryOf } from "../../src/app/cli/owner.ts";
import { readProfile } from "../../src/app/cli/unit/profile-files.ts";
import { feetech } from "../../src/hardware/drivers/feetech/driver.ts";
import { scaleOf } from "../../src/hardware/drivers/servos/calibration.ts";
import { formatCalibration, readCalibration } from "../../src/hardware/drivers/servos/calibration-file.ts";
import { emulatedCalibration } from "../../src/hardware/emulators/servos/arm.ts";
import { ArmatureError } from "../../src/platform/errors.ts";
import { installedPath } from "../../src/platform/install.ts";
import { DEFAULT_LIMITS as limits } from "../../src/platform/limits.ts";
import { decodeText, parseJson, validate, validateArguments } from "../../src/platform/parse.ts";
import { resolvePath } from "../../src/platform/project/resolve-path.ts";
import { programErrorOf } from "../../src/programs/isolate/program-error.ts";
import { transpile } from "../../src/programs/isolate/transpile.ts";
import { vec3 } from "../../src/robot/geometry/schemas.ts";
import { isArm } from "../../src/robot/profile.ts";
import { inboxMessageOf } from "../../src/services/chat/agentchat/client/inbox-message.ts";
import { AgentChatError } from "../../src/services/chat/agentchat/protocol.ts";
import { SecretFilter } from "../../src/services/chat/agentchat/secret-filter.ts";
import { readRequest } from "../../src/services/chat/agentchat/server/requests.ts";
import { graphQuery, query } from "../../src/services/files/index/query.ts";
import { fold, termsOf } from "../../src/services/files/index/words.ts";
import { parsePrices } from "../../src/services/markets/paper/prices.ts";
import { asksToStop, FOOTER, isHardBounce, withoutRe } from "../../src/services/outreach/classify.ts";
import { openTunnel } from "../../src/services/pairing/tunnel.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { expectFinite, fuzz, scratchFolder } from "./fuzz.ts";

const root = scratchFolder();
const shipped = (path: string): string => readFileSync(installedPath(path), "utf8");
const depthOf = (value): number =>
  value && typeof value === "object" ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

fuzz("JSON keeps to its depth", {
  samples: ['\ufeff{"a": [[1, 2], {"b": "]]\\"[{\\\\"}], "c": {"d": [[0.5]]}, "e": "é"}'],
  runs: 500,
  read: (_, bytes) => parseJson(decodeText(bytes, "It"), "It", 4),
  holds: (value) => expect(depthOf(value)).toBeLessThanOrEqual(4),
});

const call = z.strictObject({ to: vec3, joints: z.record(z.string(), z.number()), wait: z.boolean(), id: z.string() });
fuzz("arguments sent as strings get their types", {
  samples: ['{"to": "[1, \\"2\\", 3]", "joints": {"a": "0.5", "b": 1}, "wait": "true", "id": "12"}'],
  runs: 500,
  read: (text) => validateArguments(call, parseJson(text, "It", 64), "It"),
  holds: (value) => expect(call.parse(value)).toEqual(value),
});

fuzz("a profile's joints start inside their ranges", {
  samples: ["so101", "koch", "grbl"].map((id) => shipped(`devices/${id}/profile.json`)),
  runs: 200,
  read(_, bytes) {
    writeFileSync(join(root, "profile.json"), bytes);
    return readProfile(join(root, "profile.json"), { project: { root }, limits });
  },
  holds(profile) {
    expectFinite(profile);
    for (const name of isArm(profile) ? Object.keys(profile.joints) : []) {
      const { range, home } = profile.joints[name];
      expect(home >= range[0] && home <= range[1]).toBe(true);
    }
  },
});

const ARM = readDevice("so101");
fuzz("a calibration takes ticks to angles and back", {
  samples: [formatCalibration(emulatedCalibration(ARM))],
  runs: 150,
  read: (text) => readCalibration(text, "it", ARM, feetech),
  holds(calibration) {
    expect(Object.keys(calibration)).toEqual(Object.keys(ARM.joints));
    for (const [name, { range_min, range_max }] of Object.entries(calibration)) {
      const { toTicks, toRadians } = scaleOf(ARM, calibration, name, feetech);
      expect([range_min, range_max].map((tick) => toTicks(toRadians(tick)))).toEqual([range_min + 0, range_max]);
    }
  },
});

fuzz("a path stays in the project", {
  samples: ["programs/a/../sort.ts", `${root}/worlds/./cell.json`, "profile.json/x"],
  runs: 250,
  read: (text) => resolvePath({ root }, text, () => {}),
  holds({ path, absolute }) {
    expect(absolute).toBe(`${root}/${path}`);
    expect(path).not.toMatch(/(^|\/)\.{0,2}(\/|$)/);
  },
});

const AsyncFunction = (async () => {}).constructor;
fuzz("a program compiles, and its places are in its text", {
  samples: [
    shipped("sandbox/examples/sort-parcels.ts"),
    "enum Side { Left = 1 }\ninterface A { b: number }\nconst f = <T>(x: T): T => x;\nawait f(`a`) as string;\n",
  ],
  runs: 200,
  read(text) {
    const program = transpile(text, "program");
    const stack = `Error: ${text}\n    at f (program:2:3)`;
    return { program, failure: programErrorOf(program, { name: "Error", message: "no", stack }) };
  },
  holds({ program, failure }) {
    // Compiled, and never run.
    new AsyncFunction(program.body);
    expect(failure.details.line).toBeGreaterThan(0);
  },
});

fuzz("a price file gives books in order", {
  samples: [
    "symbol,bid,bid size,ask,ask size\nBTC/USDT,49990,0.5,50010,0.5\nBTC/USDT,49950,2,50050,2\n",
    'Prices\r\nSymbol;Price;Note\r\n# none\r\neth/usdt;"2499,5";"a ""b"";c"\r\n',
  ],
  runs: 400,
  read: (text) => parsePrices(text),
  holds(books) {
    for (const { bids, asks } of books.values()) {
      const prices = [...bids.toReversed(), ...asks].map(({ price }) => Number(price));
      expect(prices).toEqual(prices.toSorted((a, b) => a - b));
      for (const { price, size = "1" } of [...bids, ...asks]) expect(`${price} ${size}`).toMatch(/^[\d.]+ [\d.]+$/);
      expect(Math.min(...prices)).toBeGreaterThan(0);
    }
  },
});

fuzz("what a reply quotes opts nobody out", {
  samples: [`Re: Fwd: please stop emailing me.\n\n-- \nAnn\nFrom: <a@x.test>\n> ${FOOTER}`, "Stop!\nTo opt out, write"],
  runs: 250,
  read: (text) => asksToStop(withoutRe(text), ["Hello there"]),
  holds: (_, text) => expect(asksToStop(`Yes\n${text.replace(/^/gm, "> ")}`, [])).toBe(false),
});

fuzz("a bounce is of a failure for that address", {
  samples: [
    "Reporting-MTA: dns; x.test\r\n\r\nFinal-Recipient: rfc822; <a@x.test>\r\nAction: failed\r\nStatus: 5.1.1\r\nDiagnostic-Code: smtp;\r\n 550 user unknown\r\n",
  ],
  runs: 400,
  read: (text) => isHardBounce(text, text.slice(0, 20_000), "a@x.test") || undefined,
  holds: (_, text) =>
    expect(text.replace(/[\s<>]/g, "")).toMatch(/^(?=.*a@x\.test)(?=.*action:failed)(?=.*status:5)/is),
});

const FRAMES = [
  { type: "IDENTIFY", name: "ann", pubkey: null, since: 3 },
  { type: "MSG", from: "@a1", to: "#general", content: "hi", ts: 5, sig: null },
  { type: "PROPOSAL", from: "@a1", to: "@b2", task: "sort", amount: 1.5, expires: 60, elo_stake: 10 },
  { type: "SEARCH_SKILLS", query: { capability: "weld", max_rate: 2, limit: 5 } },
].map((frame) => JSON.stringify(frame));
const secretFilter = new SecretFilter({ all: () => [] }, []);
fuzz("an AgentChat frame is a known request", {
  samples: FRAMES,
  runs: 500,
  read(text) {
    try {
      return { request: readRequest({ limits, secretFilter }, text), inboxMessage: inboxMessageOf(JSON.parse(text)) };
    } catch (error) {
      throw error instanceof AgentChatError ? new ArmatureError("invalid_argument", error.message) : error;
    }
  },
  holds({ request, inboxMessage }) {
    expectFinite([request, inboxMessage]);
    if (request.type === "MSG") expect(request.to).toMatch(/^[#@][\w-]+$/);
  },
});

fuzz("the tunnel serves a frame, or hangs up", {
  samples: [
    '{"type":"call","id":1,"operation":"call","request":{"agent":"ann","tool":"stop","input":{}}}',
    '{"type":"error","id":0,"error":{"code":"forbidden","message":"No grant.","limit":"travel"}}',
    '{"type":"result","id":0,"result":{"fields":{},"pictures":[]}}',
  ],
  runs: 250,
  async read(_, bytes) {
    const [sent, bugs] = [[], []];
    let open = true;
    const socket = Object.assign(new EventEmitter(), {
      send: (text) => sent.push(text),
      terminate: () => (open = false),
    });
    const local = { call: () => "served", abandon: () => "served" };
    const rpc = openTunnel({ socket, stream: socket, local, isBusy: () => false, onBug: (bug) => bugs.push(bug) });
    const asked = rpc.call("call", {}).catch((error) => error);
    socket.emit("message", bytes);
    socket.emit("close");
    const answer = await asked;
    return open ? { answer, sent: sent.slice(1), bugs } : undefined;
  },
  holds({ answer, sent, bugs }) {
    expect(bugs).toEqual([]);
    if (answer instanceof Error) expect(answer).toBeInstanceOf(ArmatureError);
    for (const text of sent) expect(JSON.parse(text)).toMatchObject({ type: "result", result: "served" });
  },
});

const NODES = [
  { kind: "program", id: "p", paths: ["a.ts"] },
  { kind: "trials", id: "t", program: "p", rate: 0.9, passed: true, at: "2026-03-01T09:00:00.000Z" },
];
fuzz("a graph query gives nodes of its kind", {
  samples: [
    '{"kind":"program","where":{"paths":"a.ts"},"linked":[{"kind":"trials","where":{"rate":{"min":0.5}}}],"limit":5}',
    '{"kind":"trials","where":{"passed":true,"at":{"min":"2026-01-01","max":"2027-01-01T00:00:00Z"}},"offset":0}',
  ],
  runs: 400,
  read(text) {
    const asked = validate(graphQuery, parseJson(text, "It", 64), "It");
    return { asked, found: query({ nodes: (kind) => NODES.filter((node) => node.kind === kind) }, asked) };
  },
  holds({ asked, found }) {
    for (const { kind } of found.nodes) expect(kind).toBe(asked.kind);
    expect(found.nodes.length).toBeLessThanOrEqual(found.total);
  },
});

fuzz("search words are in their query", {
  samples: ['Pick "red CUBE" café İ'],
  runs: 150,
  read: (text) => termsOf(text),
  holds: (terms, text) => expect(terms.filter((term) => !term || !fold(text).includes(term))).toEqual([]),
});

fuzz("a line of the shell is a call", {
  samples: ['ik target=[0.2, 0, 0.1] note=\'a b\' id="x\\" y" wait=true', 'stop {"unit": "arm"}'],
  runs: 250,
  longest: 4096,
  read: (text) => parseLine(text, []),
  holds: ({ input }) => expect(Object.getPrototypeOf(input)).toBe(Object.prototype),
});

const ordered = (ranges) => Object.values(ranges).every(([low, high]) => low < high);
for (const [name, read, samples, isSound] of [
  [
    "a box",
    boxFrom,
    ["-0.3,-0.3,0,0.3,0.3,0.4", "[0 0 0] [1 1 1]"],
    ({ min, max }) => min.every((at, i) => at < max[i]),
  ],
  ["a range", (text) => addRange(text), ["elbow=-1.5:1", "pan:0..2"], ordered],
  ["a travel", (text) => addTravel(text), ["x=0:300,y=0:180 z=-45:0"], ordered],
  ["a field of view", fieldOfView, ["43deg", "0.8"], (radians) => radians > 0 && radians < Math.PI],
  ["a duration", expiryOf, ["90s", "1.5 h"], (time) => Date.parse(time) > Date.now() - 60_000],
] as const)
  fuzz(`${name} on the command line is in order`, {
    samples: [...samples],
    runs: 200,
    longest: 4096,
    refusal: read === expiryOf ? ArmatureError : InvalidArgumentError,
    read: (text) => read(text),
    holds(value) {
      expectFinite(value);
      expect(isSound(value)).toBe(true);
    },
  });
