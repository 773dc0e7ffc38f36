/** The time between two samples of a move, and between two setpoints on the wire. */
export const SAMPLE_PERIOD_S = 0.01;

/** One piece of a command, as a real arm can play it. */
export type Segment =
  | {
      kind: "move";
      /** The joints that it moves. */
      names: string[];
      /** Their positions, from where they start. */
      samples: Float64Array[];
    }
  | { kind: "grip" /** From 0, closed, to 1, open. */; opening: number };
