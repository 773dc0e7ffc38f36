import { z } from "zod";
import type { Gate } from "../../platform/access/gate.ts";
import { toolsOf } from "../../platform/access/tool.ts";
import { identifier } from "../../platform/schemas.ts";
import { drivePath } from "../drive/drive.ts";
import { DRIVE } from "../drive/tools.ts";
import { SITES, type Site, type Sites } from "./sites.ts";

const tool = toolsOf<{ sites: Sites; gate: Gate }>("sites", ["api"]);

const siteId = z.string().max(100).describe("From create_site, or the site's name.");
const path = drivePath.optional().describe("A folder of your drive.");
const site = z.object({
  siteId: z.string(),
  name: z.string(),
  url: z.string(),
  path: z.string().nullable(),
  deployedAt: z.string().nullable(),
});

async function withUrl<Given extends Site>(sites: Sites, given: Given): Promise<Given & { url: string }> {
  return { ...given, url: `${await sites.origin()}/${given.siteId}/` };
}

export const siteTools = [
  tool({
    name: "create_site",
    description:
      'Makes a static web site, which is empty until deploy_site. Anyone who has its url and can reach this host can read it. Example: {"name": "report", "path": "reports"}.',
    input: z.strictObject({ name: identifier, path }),
    output: site,
    effect: "changes",
    needs: SITES,
    handler: async ({ name, path }, { sites }, { caller }) =>
      withUrl(sites, await sites.create(caller, name, path ?? null)),
  }),
  tool({
    name: "deploy_site",
    description:
      'Publishes a folder of your drive as it is now, all at once and in place of the last deployment. index.html is the front page. Names that start with a dot are left out. A host that other computers can reach needs the verb publish, from the owner. Example: {"siteId": "report", "path": "reports"}.',
    input: z.strictObject({ siteId, path }),
    output: site.extend({ files: z.number() }),
    effect: "destroys",
    needs: SITES,
    async handler({ siteId, path }, { sites, gate }, { caller }) {
      for (const need of [DRIVE, ...sites.needs]) gate.check(caller, need);
      return withUrl(sites, await sites.deploy(caller, siteId, path));
    },
  }),
  tool({
    name: "list_sites",
    description: "Lists your sites, with their addresses.",
    input: z.strictObject({}),
    output: z.object({ sites: z.array(site), note: z.string().optional() }),
    effect: "reads",
    needs: SITES,
    handler: async (_, { sites, gate }, { caller }) => ({
      sites: await Promise.all(sites.list(caller).map((one) => withUrl(sites, one))),
      note: sites.needs.every(gate.meets(caller))
        ? undefined
        : "None is served: other computers can reach this host, so that needs the verb publish on account:self. Ask the owner.",
    }),
  }),
  tool({
    name: "delete_site",
    description: "Takes one of your sites down. Your drive keeps its files.",
    input: z.strictObject({ siteId }),
    output: z.object({ deleted: z.string() }),
    effect: "destroys",
    needs: "identity",
    handler: ({ siteId }, { sites }, { caller }) => sites.delete(caller, siteId).then(() => ({ deleted: siteId })),
  }),
];
