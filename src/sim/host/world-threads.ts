import type { Principal } from "../../platform/access/principals.ts";

type WorldEvent =
  | { type: "launched" | "loaded"; embodimentId: string; world: string }
  | { type: "lost" | "closed"; embodimentId: string };

/** What running worlds need of the threads that own them. Each method is called inside `Store.write`. */
export interface WorldThreads {
  /** Returns the new thread's id. */
  create(caller: Principal, details: { title: string; agentless: true; implicit: true }): string;
  /** Throws if the thread has ended, or is not the caller's. */
  getOpen(caller: Principal, id: string): { threadId: string };
  record(id: string, event: WorldEvent): void;
  /** The thread's last world has closed. */
  emptied(id: string): void;
}
