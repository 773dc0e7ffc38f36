import type { RequestListener } from "node:http";
import { unescape as decodePath } from "node:querystring";
import mime from "mime";
import { bytesOf } from "../../services/drive/drive.ts";
import { type EndpointBinding, isLoopback } from "./authentication.ts";
import type { Services } from "./services.ts";

const HEADERS = new Map([
  // Gives each page a unique origin, so it cannot touch another site, and the API endpoint refuses it.
  ["content-security-policy", "sandbox allow-scripts allow-popups allow-downloads"],
  // With a unique origin, even the page's own files are cross-origin.
  ["access-control-allow-origin", "*"],
  // Only its unguessable address keeps a site private.
  ["referrer-policy", "no-referrer"],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-cache"],
]);

export function siteListener({ store, sites, gate, log }: Services, { exposed }: EndpointBinding): RequestListener {
  const served: typeof sites.lookUp = (siteId, path) => {
    const file = sites.lookUp(siteId, path);
    return file && sites.needs.every(gate.meets({ id: file.principal, name: "" })) ? file : undefined;
  };
  const answer: RequestListener = ({ method, url = "", headers }, response) => {
    const refuse = (status: number, text: string): void =>
      void response.writeHead(status, { "content-type": "text/plain" }).end(text);
    response.setHeaders(HEADERS);
    if (!exposed && !isLoopback(headers.host ?? "")) return refuse(403, "Use 127.0.0.1 or localhost.");
    if (method !== "GET" && method !== "HEAD") return refuse(405, "A site can only be read.");
    const [address] = url.split("?");
    const [, siteId = "", ...parts] = decodePath(address).normalize().split("/");
    const path = parts.at(-1) === "" ? `${parts.join("/")}index.html` : parts.join("/");
    const file = served(siteId, path);
    if (!file && served(siteId, [...parts, "index.html"].join("/")))
      return void response.writeHead(307, { location: `./${address.split("/").at(-1)}/` }).end();
    if (!file) return refuse(404, "There is no such page.");
    const etag = `"${file.content}"`;
    if (headers["if-none-match"] === etag) return void response.writeHead(304).end();
    const type = mime.getType(path) ?? "application/octet-stream";
    response.writeHead(200, { etag, "content-type": type.startsWith("text/") ? `${type}; charset=utf-8` : type });
    response.end(bytesOf(store, file.content));
  };
  return (request, response) => {
    try {
      answer(request, response);
    } catch (error) {
      log.error(error);
      response.destroy();
    }
  };
}
