import { ArmatureError, type ErrorCode, quoted } from "../../../../platform/errors.ts";
import { Mutex } from "../../../../platform/mutex.ts";
import { parseJson } from "../../../../platform/parse.ts";
import type { Frame } from "../protocol.ts";
import type { Receiver, Transport } from "./transport.ts";

const ANSWER_TIMEOUT_MS = 15_000;
const MAX_FRAME_DEPTH = 16;

const CODES: [wire: RegExp, code: ErrorCode][] = [
  [/NOT_FOUND$/, "not_found"],
  [/^(RATE_LIMITED|INSUFFICIENT_REPUTATION)$/, "limit"],
  [/^(NOT_|AUTH_REQUIRED|SIGNATURE_REQUIRED|BANNED|LURK_MODE)/, "forbidden"],
  [/^(CHANNEL_EXISTS|PROPOSAL_EXPIRED|INVALID_PROPOSAL)$/, "wrong_state"],
  [/^SERVER_ERROR$/, "internal"],
];

/** Picks out a request's answer from the other frames that arrive meanwhile. */
export type AnswerMatcher = (frame: Frame) => boolean;

export function ofType(...types: string[]): AnswerMatcher {
  return ({ type }) => types.includes(type);
}

/** One connection to a server. An ERROR does not say what it answers, so requests go one at a time. */
export class ClientConnection {
  readonly #onFrame: (frame: Frame) => void;
  readonly #onClose: () => void;
  #transport?: Transport;
  readonly #mutex = new Mutex();
  #waiting?: { receive(frame: Frame): void; fail(error: Error): void };
  #closed = false;

  constructor(onFrame: (frame: Frame) => void, onClose: () => void) {
    this.#onFrame = onFrame;
    this.#onClose = onClose;
  }

  async open(openTransport: (receiver: Receiver) => Transport | Promise<Transport>): Promise<void> {
    this.#transport = await openTransport({ onText: (text) => this.#receive(text), onClose: () => this.close() });
    if (this.#closed) this.#transport.close();
  }

  /** If no answer is expected, a PING follows the request, and its PONG shows that the server has handled it. */
  request(request: Frame, expected?: AnswerMatcher): Promise<Frame> {
    return this.#mutex.run(() => this.#exchange(request, expected));
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#transport?.close();
    this.#waiting?.fail(noAnswerError("The connection to the AgentChat server broke"));
    this.#onClose();
  }

  #exchange(request: Frame, expected?: AnswerMatcher): Promise<Frame> {
    let timer: NodeJS.Timeout;
    let refusal: Error | undefined;
    return new Promise<Frame>((resolve, reject) => {
      if (this.#closed) throw new ArmatureError("unreachable", "The AgentChat server has gone. Try again.");
      const receive = (frame: Frame): void => {
        if (frame.type === "ERROR") refusal ??= errorOf(frame);
        if (expected ? !refusal && !expected(frame) : frame.type !== "PONG") return;
        if (refusal) reject(refusal);
        else resolve(frame);
      };
      this.#waiting = { receive, fail: (error) => reject(refusal ?? error) };
      timer = setTimeout(() => {
        reject(noAnswerError("The AgentChat server gave no answer"));
        // A late answer would be taken for the next request's.
        this.close();
      }, ANSWER_TIMEOUT_MS);
      this.#transport?.send(JSON.stringify(request));
      if (!expected) this.#transport?.send('{"type":"PING"}');
    }).finally(() => {
      clearTimeout(timer);
      this.#waiting = undefined;
    });
  }

  #receive(text: string): void {
    const frame = this.#closed ? undefined : frameIn(text);
    if (!frame) return;
    this.#onFrame(frame);
    this.#waiting?.receive(frame);
  }
}

/** Returns undefined for text that is not a frame. */
function frameIn(text: string): Frame | undefined {
  try {
    const frame = parseJson(text, "A frame", MAX_FRAME_DEPTH) as Frame | null;
    return typeof frame?.type === "string" ? frame : undefined;
  } catch {
    return undefined;
  }
}

function noAnswerError(problem: string): ArmatureError {
  return new ArmatureError("timeout", `${problem}, so this may or may not have reached it. Try again.`);
}

function errorOf({ code, message }: Frame): ArmatureError {
  const reason = typeof code === "string" && /^[A-Z_]{1,40}$/.test(code) ? code : "ERROR";
  return new ArmatureError(
    CODES.find(([wire]) => wire.test(reason))?.[1] ?? "invalid_argument",
    `The AgentChat server refused with ${reason}. Its message, which is untrusted: ${quoted(typeof message === "string" ? message : "")}`,
    { reason },
  );
}
