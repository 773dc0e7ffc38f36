import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { z } from "zod";
import { writeAtomically } from "../atomic-write.ts";
import { ArmatureError } from "../errors.ts";
import { PRIVATE_FILE } from "../file-modes.ts";
import { limitsSchema } from "../limits.ts";
import { decodeText, parseJson, validate } from "../parse.ts";

const PRIVATE_FOLDER = 0o700;
const STICKY = 0o1000;
const CONFIG_FILE = "config.json";

const agentchatSchema = z.strictObject({
  /** The minimum time between one agent's agentchat_send calls. */
  sendEverySeconds: z.number().min(0).max(1e6).default(30),
  /** The rate that the server accepts from one connection. */
  messagesPerSecond: z.number().min(0.1).max(1e6).default(1),
});

export type AgentChatConfig = z.infer<typeof agentchatSchema>;

const configSchema = z.strictObject({
  project: z.string().optional(),
  limits: limitsSchema.prefault({}),
  agentchat: agentchatSchema.prefault({}),
});

/** The contents of host.json, written by the running host. */
export interface HostInfo {
  pid: number;
  hostUrl: string;
  apiUrl: string;
  workbenchUrl: string;
}

export function homePath(given?: string): string {
  return resolve(given || process.env.ARMATURE_HOME || envPaths("armature", { suffix: "" }).data);
}

/** The owner's private folder: grants, the journal and settings. */
export class Home {
  readonly path: string;

  constructor(given?: string) {
    const path = homePath(given);
    mkdirSync(path, { recursive: true, mode: PRIVATE_FOLDER });
    const { mode, uid } = statSync(path);
    const shared = mode & STICKY || uid !== (process.getuid?.() ?? uid);
    if (shared)
      throw new ArmatureError(
        "invalid_argument",
        `${path} is shared, or belongs to another user, so it cannot be the home. Name a folder of your own with --home.`,
      );
    if (mode & 0o077) chmodSync(path, PRIVATE_FOLDER);
    this.path = realpathSync.native(path);
  }

  file(name: string): string {
    return join(this.path, name);
  }

  readConfig(): z.infer<typeof configSchema> {
    return validate(configSchema, this.#rawConfig(), this.file(CONFIG_FILE));
  }

  async recordProject(project: string): Promise<void> {
    this.readConfig();
    const text = JSON.stringify({ ...(this.#rawConfig() as object), project }, null, 2);
    await writeAtomically(this.file(CONFIG_FILE), `${text}\n`, PRIVATE_FILE);
  }

  #rawConfig(): unknown {
    const path = this.file(CONFIG_FILE);
    return existsSync(path) ? parseJson(decodeText(readFileSync(path), path), path, 16) : {};
  }
}
