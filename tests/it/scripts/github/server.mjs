// A stand-in for GitHub's hosts, on loopback: server.mjs FOLDER TOKEN [ADDRESS PORT], with NODE_PATH set to the test tools.
//
// FOLDER holds cert.pem and key.pem. The server writes `port` there once it listens, and adds a line to
// `requests.jsonl` before each response. `repos` in that line names the repositories that the request reached.

import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { serveGraphql } from "./graphql.mjs";
import { notFound, toResponse } from "./http.mjs";
import { serveRest } from "./rest.mjs";
import { seed } from "./seed.mjs";
import { serveCodeload, serveRaw, serveStorage, serveWeb } from "./web.mjs";

const [folder, token, address = "127.0.0.1", port = 0] = process.argv.slice(2);
seed(folder);

const HOSTS = {
  "api.github.com": (request) => (request.url.pathname === "/graphql" ? serveGraphql : serveRest)(request),
  "uploads.github.com": serveRest,
  "github.com": serveWeb,
  "codeload.github.com": serveCodeload,
  "raw.githubusercontent.com": serveRaw,
};

/** The token in an Authorization header, in any of the schemes that GitHub takes. */
function credentialOf(header) {
  const [scheme, value] = header?.split(" ") ?? [];
  if (scheme?.toLowerCase() === "basic") return Buffer.from(value, "base64").toString().replace(/^.*?:/, "");
  return /^(bearer|token)$/i.test(scheme) ? value : null;
}

function answer(request) {
  if (request.credential !== null && request.credential !== token) {
    return { status: 401, body: { message: "Bad credentials" } };
  }
  try {
    return (HOSTS[request.url.host] ?? serveStorage)(request) ?? notFound();
  } catch (error) {
    if (error.status) return error;
    console.error(error);
    return { status: 500, body: { message: String(error) } };
  }
}

const tls = { cert: readFileSync(join(folder, "cert.pem")), key: readFileSync(join(folder, "key.pem")) };
const server = createServer(tls, async (incoming, outgoing) => {
  const { method, headers, url: target } = incoming;
  const body = Buffer.concat(await incoming.toArray());
  const url = new URL(target, `https://${headers.host}`);
  const request = { method, url, headers, body, credential: credentialOf(headers.authorization), repos: new Set() };
  const response = toResponse(answer(request));
  const line = { host: url.host, method, target, headers, credential: request.credential, status: response.status };
  const details = { body: body.toString("utf8", 0, 1 << 16), repos: [...request.repos] };
  appendFileSync(join(folder, "requests.jsonl"), `${JSON.stringify({ ...line, ...details })}\n`);
  outgoing.writeHead(response.status, response.headers).end(response.body);
});
server.listen(Number(port), address, () => {
  writeFileSync(join(folder, "port.next"), String(server.address().port));
  renameSync(join(folder, "port.next"), join(folder, "port"));
});
