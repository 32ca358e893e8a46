// Connects the TypeScript SDK's MCP client, lists the tools, makes CALLS, and prints all that it learnt as JSON.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main(calls) {
  const requestInit = { headers: { Authorization: `Bearer ${process.env.NH_CALL_TOKEN}` } };
  const transport = new StreamableHTTPClientTransport(new URL(process.env.NH_MCP_URL), { requestInit });
  const client = new Client({ name: "test", version: "1" });
  client.onerror = (error) => {
    throw error;
  };
  await client.connect(transport);
  await client.ping();
  const { tools } = await client.listTools();
  const results = [];
  for (const [name, args] of calls) {
    results.push(await client.callTool({ name, arguments: args }));
  }
  console.log(JSON.stringify({ version: transport.protocolVersion, tools, results }));
}

main(JSON.parse(process.argv[2]));
