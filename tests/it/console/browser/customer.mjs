import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { api, browse, press, scene, see } from "./harness.mjs";

const [actor, workspace] = ["alicemark", "alicemark-desk"];
const tools = ["get_charge", { name: "create_refund", where: { amount: { max: 5000 } } }];
await api(`PUT /api/workspaces/${workspace}`, {
  actor,
  connectors: [{ connector: "stripe", credential: null, tools }],
});

/** Runs Stripe's SDK as the command's guest. It asks for its refund again until that no longer waits. */
function startAgent({ token, ca_pem }) {
  writeFileSync("gateway.pem", ca_pem);
  const env = {
    HTTPS_PROXY: `http://guest:${token}@${scene.guest}`,
    SSL_CERT_FILE: "gateway.pem",
    STRIPE_API_BASE: "https://api.stripe.com",
  };
  return promisify(execFile)(scene.agent[0], scene.agent.slice(1), { env });
}

await browse(async (page) => {
  async function open(kind, body) {
    const link = new URL((await api(`POST /api/workspaces/${workspace}/${kind}-link`, body)).url);
    await page.goto(link.pathname + link.search);
  }

  await open("connect", { return_url: `${scene.provider}/host` });
  await press(page, "Connect");
  await press(page, "Continue to Stripe");
  await press(page, "Allow");
  await see(page, "Back at the host");

  const command = await api("POST /api/commands", { workspace });
  const agent = startAgent(command);
  await open("approval");
  await see(page, "Refund 12.00 USD");
  const heldCalls = async () => (await api("GET /api/calls?tool=create_refund")).items.length;
  while ((await heldCalls()) < 2 && agent.child.exitCode === null) await page.waitForTimeout(100);
  await press(page, "Approve");
  assert.equal((await agent).stdout, "re_1\n");

  const exported = await api(`GET /api/actors/${actor}/export`);
  assert.deepEqual(
    [exported.credentials.map(({ source }) => source), exported.approvals.map(({ state }) => state)],
    [["oauth"], ["executed"]],
  );
  const erased = await api(`DELETE /api/actors/${actor}`);
  assert.deepEqual([erased.workspaces, erased.credentials, erased.approvals], [1, 1, 1]);
  await page.reload();
  await see(page, "has expired or is not valid");
  console.log(JSON.stringify({ command, export: exported }));
});
