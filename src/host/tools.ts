import { accessTools } from "../access/tools.ts";
import { agentchatTools } from "../chat/agentchat/tools.ts";
import { roomTools } from "../chat/rooms/tools.ts";
import { codeTools } from "../code/tools.ts";
import { controlTools } from "../control/tools.ts";
import { driveTools } from "../drive/tools.ts";
import { fileTools } from "../files/tools.ts";
import { hostTools } from "../hosts/tools.ts";
import { marketTools } from "../markets/tools.ts";
import { outreachTools } from "../outreach/tools.ts";
import { recordingTools } from "../recording/tools.ts";
import { libraryTools } from "../sim/library-tools.ts";
import { worldTools } from "../sim/tools.ts";
import { siteTools } from "../sites/tools.ts";
import { accountTools } from "../threads/account-tools.ts";
import { threadTools } from "../threads/tools.ts";
import { trialTools } from "../trials/tools.ts";
import { workbenchTools } from "../workbench/tools.ts";
import { searchTools } from "./search.ts";

/** The one tool list. */
export const TOOLS = [
  ...worldTools,
  ...libraryTools,
  ...codeTools,
  ...trialTools,
  ...controlTools,
  ...recordingTools,
  ...fileTools,
  ...roomTools,
  ...workbenchTools,
  ...marketTools,
  ...outreachTools,
  ...hostTools,
  ...threadTools,
  ...driveTools,
  ...siteTools,
  ...agentchatTools,
  ...accessTools,
  ...accountTools,
  searchTools,
];
