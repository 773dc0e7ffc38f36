import { ArmatureError } from "../../platform/errors.ts";

export const STATES = ["closed", "open", "armed", "running", "disconnected"] as const;

export type State = (typeof STATES)[number];
type Transition = "arm" | "start" | "end" | "stop" | "lose" | "close";

/** The channel's state machine. Any transition that is not listed is refused. */
const TRANSITIONS: Record<State, Partial<Record<Transition, State>>> = {
  open: { arm: "armed", stop: "open", lose: "disconnected", close: "closed" },
  armed: { arm: "armed", start: "running", stop: "open", lose: "disconnected", close: "closed" },
  running: { arm: "running", end: "armed", stop: "open", lose: "disconnected", close: "closed" },
  disconnected: { arm: "armed", stop: "disconnected", lose: "disconnected", close: "closed" },
  closed: { stop: "closed", lose: "closed", close: "closed" },
};

const ADVICE: Record<State, string> = {
  open: "The unit is not armed. Call arm first.",
  armed: "The unit is not running.",
  running: "The unit is running. Wait for it with read_channel, or call stop.",
  disconnected: "The unit is disconnected. Once its cable and power are back, call arm.",
  closed: "The channel is closed. Call open_channel.",
};

export function nextState(state: State, transition: Transition): State {
  const next = TRANSITIONS[state][transition];
  if (!next) throw new ArmatureError("wrong_state", `${ADVICE[state]} Nothing moved.`, { state });
  return next;
}
