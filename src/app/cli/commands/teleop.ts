import type { Command } from "commander";
import { addNames, addRange, boxFrom, numberFrom, wholeNumber } from "../options.ts";
import { run, withJson } from "./declare.ts";

/** For a command that drives an arm as the owner. */
export function withControlOptions(command: Command): Command {
  return command
    .option("--max-speed <share>", "a share of top speed (default: 0.25 for a unit, 1 in a world)", numberFrom(0.01, 1))
    .option("--box <corners>", "where a unit's tool must stay, in metres: X,Y,Z,X,Y,Z", boxFrom)
    .option("--joint <range>", "a unit's joint's range in radians: NAME=LOW:HIGH; may be repeated", addRange)
    .option("--expires <time>", "stop after this long, such as 30m (default: 2h)")
    .option("--seed <n>", "randomise the world", wholeNumber(0, 2 ** 32 - 1))
    .option("--relax", "at a normal end, fold the arm and let it go limp (default: it holds)");
}

export function addTeleopCommand(program: Command): void {
  const side = wholeNumber(16, 1920);
  const teleop = withJson(
    program,
    "teleop <leader> <follower>",
    "let a unit or a world follow a leader arm; for two arms, LEFT,RIGHT (asks on a terminal)",
  )
    .option("--record <dir>", "add episodes to this LeRobot dataset, or begin one")
    .option("--task <text>", "what the episodes show, in words")
    .option("--fps <n>", "the dataset's frame rate (default: 30)", wholeNumber(2, 100))
    .option("--cameras <names>", "such as top,wrist (default: all of the follower's)", addNames)
    .option("--width <n>", "of the pictures (default: the camera's shape, within 640×480)", side)
    .option("--height <n>", "of the pictures", side)
    .option("--episode-seconds <n>", "save each episode after this long", numberFrom(0.1, 3600));
  run(withControlOptions(teleop), async (leader, follower, options) =>
    (await import("../teleop/teleop.ts")).runTeleop(leader, follower, options),
  );
}
