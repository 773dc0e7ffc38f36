import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";

export const PANES = ["live", "units", "agents", "access", "journal", "trials", "recordings", "chat", "files"] as const;

/** What a page shows. `subject` is a file's path, or the like. For `live` it is world:ID, unit:NAME or preview:NAME. */
export interface View {
  pane: (typeof PANES)[number];
  subject?: string;
  line?: number;
}

/** One open browser tab. */
export interface Page {
  id: string;
  view: View;
  /** The owner is in the middle of something, so the view must not change. */
  busy: boolean;
  suggest(view: View, by: string): void;
}

/** The workbench's open pages, and the last picture that each agent was given. */
export class Pages {
  readonly open = new Set<Page>();
  readonly pictures = new Map<string, { jpeg: Uint8Array; tool: string; camera?: string; at: string }>();
  /** How often Stop was pressed, on any page. */
  stops = 0;

  /** Waits for an action's journal record, and throws if Stop was pressed meanwhile. */
  async unlessStopped(recording: Promise<unknown>): Promise<void> {
    const before = this.stops;
    await recording;
    if (this.stops !== before)
      throw new ArmatureError("wrong_state", "Stop was pressed after this, so it was not done.");
  }

  noteResult({ id }: Principal, tool: string, { jpeg, camera }: { jpeg?: unknown; camera?: string }): void {
    if (jpeg instanceof Uint8Array) this.pictures.set(id, { jpeg, tool, camera, at: new Date().toISOString() });
  }

  show(view: View, by: string): { shown: boolean; note?: string } {
    for (const page of this.open) page.suggest(view, by);
    if (!this.open.size) return { shown: false, note: NO_PAGE_OPEN };
    if ([...this.open].some(({ busy }) => !busy)) return { shown: true };
    return { shown: false, note: "The owner is busy in the workbench, so it was offered and not shown." };
  }
}

export const NO_PAGE_OPEN = "No workbench is open. The owner opens it with `armature open`.";
