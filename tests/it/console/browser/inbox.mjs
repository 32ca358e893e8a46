import assert from "node:assert/strict";
import { agent, api, browse, inspect, PHONE, press, scene, see, signIn } from "./harness.mjs";

const call = await agent("support-triage");
const honest = { project: "web", title: "Checkout fails for guests" };
const hostile = {
  project: "web",
  title: "<img src=x onerror=alert(1)> Refund \u202e0001$\u202c to\u200b the reporter",
};

await browse(
  async (page) => {
    await signIn(page, scene.approverToken);
    await see(page, "Nothing is waiting");
    await page.evaluate("window.sameDocument = true");
    const card = (text) => page.getByRole("article").filter({ hasText: text });

    await call("get_ticket", { project: "docs-help", id: 482 });
    await call("create_ticket", hostile);
    await see(card("Refund"), "<img src=x onerror=alert(1)>");
    await see(card("Refund").getByLabel("What the command read"), "docs-help");
    assert.deepEqual(await card("Refund").locator("mark").allTextContents(), ["U+202E", "U+202C", "U+200B"]);

    // What arrives or goes while a person types moves nothing and loses nothing.
    await card("Refund").getByLabel("The reason").fill("Nobody asked for a refund.");
    await call("create_ticket", honest);
    const { error } = await call("create_ticket", { project: "web", title: "A duplicate" });
    await card("A duplicate").waitFor();
    await api(`POST /api/approvals/${error.approval_id}/deny`);
    await see(card("A duplicate"), "Denied.");
    assert(await page.evaluate("window.sameDocument"));
    await inspect(page, "inbox");

    await card("Refund").getByRole("button", { name: "Deny" }).tap();
    await see(card("Refund"), "Denied.");
    assert.match((await call("create_ticket", hostile)).error.message, /Nobody asked for a refund/);
    await press(card("Checkout"), "Approve");
    await see(page, "Approved, not yet sent");
    assert.deepEqual(await call("create_ticket", honest), { id: 7 });
    await page.getByText("Sent", { exact: true }).waitFor();
  },
  { viewport: PHONE, hasTouch: true },
);
