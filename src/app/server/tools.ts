import { controlTools } from "../../hardware/tools.ts";
import { accessTools } from "../../platform/access/tools.ts";
import { codeTools } from "../../programs/tools.ts";
import { trialTools } from "../../programs/trials/tools.ts";
import { recordingTools } from "../../recording/tools.ts";
import { agentchatTools } from "../../services/chat/agentchat/tools.ts";
import { roomTools } from "../../services/chat/rooms/tools.ts";
import { driveTools } from "../../services/drive/tools.ts";
import { fileTools } from "../../services/files/tools.ts";
import { marketTools } from "../../services/markets/tools.ts";
import { outreachTools } from "../../services/outreach/tools.ts";
import { hostTools } from "../../services/pairing/tools.ts";
import { siteTools } from "../../services/sites/tools.ts";
import { accountTools } from "../../services/threads/account-tools.ts";
import { threadTools } from "../../services/threads/tools.ts";
import { libraryTools } from "../../sim/tools/library-tools.ts";
import { worldTools } from "../../sim/tools/world-tools.ts";
import { workbenchTools } from "../workbench/tools.ts";
import { searchTools } from "./tool-search.ts";

/** Every tool of both endpoints. */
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
