// `oidc-provider` on loopback, with an API at /ping and an MCP server at /mcp that take only its tokens.
//
// Arguments: the folder of npm packages, the secret of the client `ours`, and the seconds that an access token lasts.

import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [modules, secret, seconds] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { default: Provider, errors } = await import(require.resolve("oidc-provider"));
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Not 127.0.0.1, so that a browser takes it for another site than the console.
const origin = `http://localhost:${server.address().port}`;
const resource = `${origin}/mcp`;
const page = (html) => `<!doctype html><html lang="en"><title>Provider</title>${html}`;
const show = (context, html) => Object.assign(context, { type: "html", body: page(html) });

const provider = new Provider(origin, {
  clients: [
    {
      client_id: "ours",
      client_secret: secret,
      // A native client's loopback redirect may have any port.
      application_type: "native",
      redirect_uris: ["http://127.0.0.1/connect/callback/api"],
      grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
    },
  ],
  scopes: ["openid", "offline_access", "tickets:read", "tickets:write", "wiki"],
  pkce: { required: () => true },
  rotateRefreshToken: true,
  ttl: { AccessToken: Number(seconds) },
  clockTolerance: 0,
  // The default pages load a font from the web.
  renderError: (context, error) => show(context, JSON.stringify(error)),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    deviceFlow: {
      enabled: true,
      userCodeInputSource: show,
      userCodeConfirmSource: show,
      successSource: (context) => show(context, "Done."),
    },
    resourceIndicators: {
      getResourceServerInfo(_, asked) {
        if (asked !== resource) throw new errors.InvalidTarget();
        return { scope: "wiki", audience: resource };
      },
    },
  },
});
provider.on("grant.success", (context) => console.log(`granted ${context.oidc.params.grant_type}`));
provider.on("grant.error", (_, error) => console.log(error));
provider.on("server_error", (_, error) => console.log(error));

async function interact(request, response, path) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    const form = `<form method="post" action="${path}"><button>Allow</button><button formaction="${path}/no">Deny</button></form>`;
    return response.setHeader("content-type", "text/html").end(page(`<p>${params.scope}</p>${form}`));
  }
  if (path.endsWith("/no")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId: "ada", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, "wiki");
  const result = { login: { accountId: "ada" }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

async function serveMcp(request, response, token) {
  const mcp = new McpServer({ name: "wiki", version: "1" });
  mcp.registerTool("me", {}, () => ({ content: [{ type: "text", text: `${token.accountId} may ${token.scope}` }] }));
  const transport = new StreamableHTTPServerTransport({});
  await mcp.connect(transport);
  await transport.handleRequest(request, response);
}

const serveProvider = provider.callback();
server.on("request", async (request, response) => {
  request.headers.host = new URL(origin).host;
  const path = new URL(request.url, origin).pathname;
  const json = (body) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
  if (path.startsWith("/interaction/")) return interact(request, response, path);
  if (path === "/host") return response.setHeader("content-type", "text/html").end(page("Back at the host"));
  if (path === "/.well-known/oauth-protected-resource/mcp") {
    return json({ resource, authorization_servers: [origin], scopes_supported: ["wiki"] });
  }
  if (path !== "/ping" && path !== "/mcp") return serveProvider(request, response);
  const token = await provider.AccessToken.find(request.headers.authorization?.replace("Bearer ", ""));
  if (!token || (token.aud === resource) !== (path === "/mcp")) {
    return response.writeHead(401, { "www-authenticate": "Bearer" }).end();
  }
  if (path === "/mcp") return serveMcp(request, response, token);
  return json({ account: token.accountId, scope: token.scope.split(" ").sort().join(" ") });
});
console.log(`listening at ${origin}`);
