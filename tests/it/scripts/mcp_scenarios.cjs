// What the server scenarios of the MCP conformance suite need on either side of the gateway.
//
// `server` has the tools that they call. `adapter URL TOKEN` passes their requests to the MCP door. The suite can send
// no token and expects fixed names, so the adapter adds the token, and adds and removes the prefix `api__`.

const http = require("node:http");
const { text: readText } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");

const [role, door, token] = process.argv.slice(2);

const text = { type: "text", text: "Some text." };
const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
const resource = { type: "resource", resource: { uri: "test://note", mimeType: "text/plain", text: "A note." } };
const results = {
  test_simple_text: { content: [text] },
  test_image_content: { content: [image] },
  test_audio_content: { content: [{ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }] },
  test_embedded_resource: { content: [resource] },
  test_multiple_content_types: { content: [text, image, resource] },
  test_error_handling: { content: [text], isError: true },
  test_tool_with_progress: { content: [text] },
};
const tools = Object.keys(results).map((name) => ({ name, description: name, inputSchema: { type: "object" } }));
tools.push({
  name: "json_schema_2020_12_tool",
  description: "Has definitions.",
  inputSchema: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
    properties: { address: { $ref: "#/$defs/address" } },
    additionalProperties: false,
  },
});

async function serve(request, response) {
  const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
  const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
  const { CallToolRequestSchema, ListToolsRequestSchema } = require("@modelcontextprotocol/sdk/types.js");
  const server = new Server({ name: "scenarios", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { sendNotification }) => {
    for (const progress of params.name === "test_tool_with_progress" ? [0, 50, 100] : []) {
      const update = { progressToken: params._meta.progressToken, progress, total: 100 };
      await sendNotification({ method: "notifications/progress", params: update });
      await sleep(50);
    }
    return results[params.name];
  });
  const transport = new StreamableHTTPServerTransport({});
  await server.connect(transport);
  await transport.handleRequest(request, response);
}

async function adapt(request, response) {
  const body = await readText(request);
  const message = body ? JSON.parse(body) : {};
  if (message.method === "tools/call") message.params.name = `api__${message.params.name}`;
  const { host: _host, "content-length": _length, ...headers } = request.headers;
  const options = { method: request.method, headers: { ...headers, authorization: `Bearer ${token}` } };
  const passed = http.request(door, options, async (answer) => {
    if (message.method !== "tools/list") return answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    response.writeHead(answer.statusCode, { "content-type": answer.headers["content-type"] });
    response.end((await readText(answer)).replaceAll('"name":"api__', '"name":"'));
  });
  passed.end(body && JSON.stringify(message));
}

const listener = http.createServer(role === "server" ? serve : adapt);
listener.listen(0, "127.0.0.1", () => console.log(`listening at 127.0.0.1:${listener.address().port}`));
