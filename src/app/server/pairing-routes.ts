import { authenticateHost } from "../../services/pairing/pairings.ts";
import { JOIN_PATH, TUNNEL_PATH } from "../../services/pairing/tunnel.ts";
import type { Services } from "./services.ts";
import type { HostRoute } from "./socket-router.ts";

/** The routes that paired hosts connect to: first with a pairing code, and then with their own secret. */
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
        const host = authenticateHost(store, secret, "secret");
        return (client) => hub.accept(host, client, socket);
      },
    },
  ];
}
