import open from "open";
import { Home } from "../../platform/store/home.ts";
import { ensureHost } from "./autostart.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { confirm, print } from "./terminal.ts";

export async function openWorkbench(options: CommonOptions & { browser: boolean }): Promise<void> {
  await confirm("This makes a link to the workbench. Whoever opens it first can grant anything, and move every unit.");
  const home = new Home(options.home);
  const { workbenchUrl } = await ensureHost(home);
  // In the URL's fragment, the ticket reaches no log and no other site.
  const link = `${workbenchUrl}/#ticket=${await asOwner(options, (owner) => owner.issueTicket())}`;
  await print(`${link}\nIt works once, within five minutes.`);
  if (options.browser) await open(link);
}
