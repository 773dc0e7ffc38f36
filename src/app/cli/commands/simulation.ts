import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { addNames, numberFrom, wholeNumber, wordList } from "../options.ts";
import type { replayEpisode } from "../teleop/replay.ts";
import { queueOption, run, withJson, workersOption } from "./declare.ts";
import { withControlOptions } from "./teleop.ts";

const trials = () => import("../trials.ts");
const recordings = () => import("../recordings.ts");

export function addSimulationCommands(program: Command): void {
  run(
    withJson(program, "check", "show what is worked out from a robot's model, and draw it, with no host")
      .argument("<model>", "an MJCF, URDF or xacro file, or a built-in device")
      .argument("[args...]", "xacro arguments, each as name:=value")
      .option("--end-effector <model>", "a gripper to fix to the arm")
      .option("--end-effector-args <args...>", "its xacro arguments, each as name:=value")
      .option("--mount <frame>", "where it is fixed (default: the flange)")
      .option("--tool <frame>", "the site or link that is the tool")
      .option("--gripper <names>", "the actuators or joints that work the gripper, or none", addNames)
      .option("--keyframe <name>", "the keyframe to start from")
      .option("--project <dir>", "the folder that holds all its files (default: one around the model)")
      .option("--out <file>", "the picture, a PNG (default: NAME-check.png)"),
    async (model, args, options) => (await import("../check.ts")).checkModel(model, args, options),
  );

  run(
    withJson(
      program,
      "trials <file>",
      "run sim_trials from a JSON file of its arguments, with no host; the result is JSON",
    )
      .option("--min-rate <rate>", "exit with 1 if the success rate is under this, from 0 to 1", numberFrom(0, 1))
      .option("--only <index>", "replay one trial, with its logs", wholeNumber(0, 1e9))
      .option("--record <file>", "record that one trial to an MCAP file")
      .option("--project <dir>", "where worlds/ and models are (default: this folder)")
      .option("--out <file>", "also write the JSON here")
      .option("--csv <file>", "write a line for each trial")
      .option("--html <file>", "write a report with plots and pictures of the failures")
      .addOption(queueOption())
      .addOption(workersOption(0))
      // Exit status 1 would mean that the trials ran and fell short.
      .exitOverride(({ exitCode }) => process.exit(exitCode && 2)),
    async (file, options) => (await trials()).runTrials(file, options),
  );

  run(
    withJson(program, "export", "write successful trials, and recordings, as a LeRobot dataset")
      .argument("<files...>", "trials files, and recordings by their file or id")
      .requiredOption("--out <dir>", "a new folder")
      .option("--append", "add to the dataset in that folder, if there is one")
      .option("--images", "keep each picture as a JPEG, and not as video")
      .option("--task <text>", "what the episodes do, in words (default: a policy's prompt, or the file's name)")
      .option("--fps <n>", "frames a second", wholeNumber(1, 1000), 30)
      .option("--cameras <ids>", "such as overview,top (default: all of them)", wordList)
      .option("--width <n>", "of each picture, in pixels", wholeNumber(16, 8192), 640)
      .option("--height <n>", "of each picture, in pixels", wholeNumber(16, 8192), 480)
      .addOption(
        new Option("--units <units>", "LeRobot's names and units for its own robots, or radians and metres for all")
          .choices(["lerobot", "si"])
          .default("lerobot"),
      )
      .option("--project <dir>", "where worlds/ and models are (default: this folder)")
      .addOption(workersOption(1)),
    async (files, options) => (await import("../export/export.ts")).exportDataset(files, options),
  );

  const replay = withJson(
    program,
    "replay <file>",
    "simulate a recording again, by its file or id, and exit with 1 if it differs; or play a dataset's episode",
  )
    .option("--episode <n>", "the episode of a dataset, counted from 0 (asks on a terminal)", wholeNumber(0, 1e9))
    .option("--on <unit>", "the unit or world that plays it; for two arms, LEFT,RIGHT")
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
  run(withControlOptions(replay), async (file: string, options: Parameters<typeof replayEpisode>[1]) => {
    const isForEpisode = replay.options.some((one) => one.long !== "--json" && one.attributeName() in options);
    if (isForEpisode || existsSync(join(file, "meta", "info.json")))
      return (await import("../teleop/replay.ts")).replayEpisode(file, options);
    return (await recordings()).replayRecording(file, options);
  });

  const recordingsCommand = run(withJson(program, "recordings", "list the home's recordings"), async (options) =>
    (await recordings()).listRecordings(options),
  );
  run(withJson(recordingsCommand, "remove <id>", "delete one"), async (id, options) =>
    (await recordings()).removeRecording(id, options),
  );
  run(
    withJson(
      recordingsCommand,
      "recover <file>",
      "make an indexed file of a draft, or of a recording that was cut short",
    ).option("--out <file>", "where it goes (default: beside it)"),
    async (file, options) => (await recordings()).recoverRecording(file, options),
  );

  run(
    program
      .command("worker")
      .description("run other machines' trials from a queue")
      .addOption(queueOption().makeOptionMandatory())
      .addOption(workersOption(1)),
    async (options) => (await trials()).runWorker(options),
  );
}
