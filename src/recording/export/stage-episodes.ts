import { RecordingReader } from "../worker/mcap-reader.ts";
import type { Exported, ExportJob } from "./job.ts";
import { stageReal } from "./real.ts";
import { stageSimulated } from "./simulated.ts";

/** Makes a recording's episodes, ready to be added to a dataset. */
export async function stageEpisodes(job: ExportJob): Promise<Exported> {
  const reader = new RecordingReader(job.file);
  await reader.forEachMessage(async () => false);
  const { about } = reader;
  return { subject: about.subject, ...(await (about.kind === "sim" ? stageSimulated(job) : stageReal(job, about))) };
}
