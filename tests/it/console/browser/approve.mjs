import assert from "node:assert/strict";
import { agent, api, browse, inspect, press, scene, see } from "./harness.mjs";

const [call, anothers] = [await agent("support-triage"), await agent("release-notes")];
const ticket = { project: "web", title: "Checkout fails for guests" };

await browse(async (page) => {
  const link = new URL((await api("POST /api/workspaces/support-triage/approval-link")).url);
  await page.goto(link.pathname + link.search);
  await see(page, "Nothing is waiting");

  await anothers("create_ticket", { project: "web", title: "Another customer's" });
  await call("create_ticket", ticket);
  await see(page, ticket.title);
  assert.equal(await page.getByRole("article").count(), 1);
  await inspect(page, "approve");
  await press(page, "Approve and send");
  await see(page, "Approved and sent.");

  const headers = { authorization: `Bearer ${scene.adminToken}` };
  await fetch(`${scene.console}/api/workspaces/support-triage/links`, { method: "DELETE", headers });
  await see(page, "has expired or is not valid");
});
