/** Sends a request to the host, and blocks until the answer. If the host refuses, it throws. */
export type Ask = <Answer>(name: string, payload?: unknown) => Answer;

/** A rejected promise that notes whether the program has awaited it or attached a handler. */
class Failure extends Promise<never> {
  seen = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = never, B = never>(
    fulfilled?: ((value: never) => A | PromiseLike<A>) | null,
    rejected?: ((error: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.seen = true;
    return super.then(fulfilled, rejected);
  }
}

function listOf(value: unknown): unknown {
  if (typeof value !== "object" || value === null || !("x" in value)) return value;
  const { w, x, y, z } = value as Record<string, number>;
  return w === undefined ? [x, y, z] : [w, x, y, z];
}

function idOf(value: unknown): unknown {
  return (value as { id?: string } | undefined)?.id ?? listOf(value);
}

function reachFor(target: Point | undefined, options: ReachOptions = {}): object {
  return {
    ...options,
    target: listOf(target),
    quat: listOf(options.quat),
    axis: listOf(options.axis),
    along: listOf(options.along),
  };
}

function planFor(goal: PlanGoal | Point | undefined, options: ReachOptions | undefined): object {
  const isPoint = Array.isArray(listOf(goal));
  const { target, ...rest }: ReachOptions & { target?: Point } = {
    ...options,
    ...(isPoint ? { target: goal as Point } : goal),
  };
  return reachFor(target, rest);
}

function pickOf(target: PickTarget, options: PickOptions = {}): object {
  const what = idOf(target);
  const isPoint = Array.isArray(what);
  const { at, along, to, ...rest }: PickOptions & { at?: Point } = {
    ...options,
    ...(isPoint ? { at: target as Point } : typeof what === "object" ? what : { object: what }),
  };
  return { ...rest, at: listOf(at), along: listOf(along), to: idOf(to) };
}

export function apiOf(ask: Ask): { robot: Robot; world: World; sleep: typeof sleep } {
  let last: { failure: Failure; error: unknown } | undefined;
  const command = <Result>(name: string, payload: unknown): Promise<Result> => {
    try {
      // If the program forgot an await, its next move must not start from wherever the failed one left the arm.
      if (last && !last.failure.seen) throw last.error;
      return Promise.resolve(ask<Result>(name, payload));
    } catch (error) {
      const failure = new Failure((_, reject) => reject(error));
      if (!last || last.failure.seen) last = { failure, error };
      return failure;
    }
  };
  return {
    robot: {
      moveTo: (target, options) => command("robot.moveTo", reachFor(target, options)),
      moveLine: (target, options) => command("robot.moveLine", reachFor(target, options)),
      moveJoints: (joints, options) => command("robot.moveJoints", { ...options, joints }),
      stream: (joints, options) => command("robot.stream", { ...options, joints }),
      plan: (goal, options) => command("robot.plan", planFor(goal, options)),
      home: (options) => command("robot.home", { ...options }),
      grip: (close, options) => command("robot.grip", { ...options, close }),
      pick: (object, options) => command("robot.pick", pickOf(object, options)),
      place: (at, options) => command("robot.place", { ...options, at: idOf(at) }),
      joints: (robotId) => ask("robot.joints", { robotId }),
      tool: (robotId) => ask("robot.tool", { robotId }),
    },
    world: {
      object: (id) => ask("world.object", { id: idOf(id) }),
      objects: () => ask("world.objects"),
      inside: (a, b) => ask("world.inside", { a: idOf(a), b: idOf(b) }),
      contacts: () => ask("world.contacts"),
      time: () => ask("world.time"),
      step: (n) => command("world.step", { n }),
      observe: (options) => ask("world.observe", options),
      locate: (pixel, options) => ask("world.locate", { ...options, pixel }),
    },
    sleep: (seconds) => command("sleep", { seconds }),
  };
}
