import { authenticateHost } from "../../services/pairing/pairings.ts";
import { JOIN_PATH, TUNNEL_PATH } from "../../services/pairing/tunnel.ts";
import type { Services } from "./services.ts";
import type { HostRoute } from "./socket-router.ts";

/** Where other hosts dial in: once with a code, and from then on with a secret of their own. */
export function pairingRoutes({ store, hub, limits }: Services): HostRoute[] {
  return [
    {
      path: new RegExp(`^${JOIN_PATH}$`),
      maxPayload: 1024,
      async admitHost({ secret, query }) {
        const name = await hub.join(secret, query.get("secretHash") ?? "");
        return (client) => client.close(1000, name);
      },
    },
    {
      path: new RegExp(`^${TUNNEL_PATH}$`),
      maxPayload: 4 * limits.requestBytes,
      async admitHost({ secret, socket }) {
        const host = authenticateHost(store, secret, "link");
        return (client) => hub.accept(host, client, socket);
      },
    },
  ];
}
