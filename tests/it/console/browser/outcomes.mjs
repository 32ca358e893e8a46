// What comes of approvals, on the console's pages and at a customer's link. Each check runs even if another fails.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { agent, api, browse, follow, inspect, press, scene, see, signIn } from "./harness.mjs";

const failures = [];
const check = (name, steps) => steps().catch((error) => failures.push(`${name}: ${error.message}`));

async function ask(workspace, project, title = "Broken link") {
  return (await (await agent(workspace))("create_ticket", { project, title })).error.approval_id;
}

async function linkOf(workspace) {
  const { pathname, search } = new URL((await api(`POST /api/workspaces/${workspace}/approval-link`)).url);
  return pathname + search;
}

await browse(async (page) => {
  page.setDefaultTimeout(25_000);
  const card = (id) => page.locator(`#${id}`);
  const row = (text) => page.getByRole("row").filter({ hasText: text });
  const approveButtons = (within) => within.getByRole("button", { name: /^Approve/ });
  const projects = async () =>
    (await page.locator("#decided .name").allTextContents()).map((title) => title.split(" ").at(-1));
  async function fitsAPhone(name) {
    const size = page.viewportSize();
    await page.setViewportSize({ width: 320, height: 640 });
    const isTooWide = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
    if (scene.screenshots) await page.screenshot({ path: `${scene.screenshots}/${name}-320.png`, fullPage: true });
    await page.setViewportSize(size);
    assert(!isTooWide, `${name} scrolls sideways at 320 px`);
  }

  await check("an approver who came for another page lands on Approvals", async () => {
    await signIn(page, scene.approverToken, "/workspaces");
    assert.equal(new URL(page.url()).pathname, "/approvals");
  });

  const many = [];
  for (let number = 0; number < 20; number++) many.push(await ask("many", `p${number}`));
  await check("twenty short writes make a short page, with all that they send in sight", async () => {
    await page.goto("/approvals");
    assert.equal(await page.getByText("Broken link").filter({ visible: true }).count(), 20);
    const height = await page.evaluate(() => document.documentElement.scrollHeight);
    assert(height < 3000, `it is ${height} px`);
    await fitsAPhone("twenty");
  });

  many.push(await ask("many", "p20"));
  for (const id of many.toReversed()) await api(`POST /api/approvals/${id}/deny`, { reason: "Not today" });
  const manyLink = await linkOf("many");
  for (const address of ["/approvals", manyLink]) {
    await check(`Decided lately follows the decisions, and has a second page, at ${address}`, async () => {
      await page.goto(address);
      assert.deepEqual(
        await projects(),
        many.slice(0, 20).map((_, number) => `p${number}`),
      );
      await see(row("p19"), "Not today");
      await follow(page, "Older");
      await page.getByRole("link", { name: "Newest" }).waitFor();
      assert.deepEqual(await projects(), ["p20"]);
    });
  }

  for (const [workspace, address] of [
    ["desk", "/approvals"],
    ["shop", await linkOf("shop")],
  ]) {
    const [taken, rejected, dropped, revoked] = [
      await ask(workspace, "taken"),
      await ask(workspace, "rejected"),
      await ask(workspace, "dropped"),
      await ask(workspace, "revoked"),
    ];
    await check(`${workspace}: a card says how its write ended`, async () => {
      await page.goto(address);
      for (const id of [taken, rejected, dropped]) await press(card(id), "Approve and send");
      await see(card(taken), "Approved and sent.");
      await see(card(rejected), "reported an error (status 422)");
      await see(card(dropped), "It may have taken effect");
      await see(row("dropped"), "Sent, outcome unknown");
      if (workspace === "shop") assert.equal(await row(/p19|desk/).count(), 0, "another workspace's rows");
      await inspect(page, `${workspace}-outcomes`);
      await fitsAPhone(`${workspace}-outcomes`);
    });
    await check(`${workspace}: an open inbox takes Approve away when the grant goes`, async () => {
      await api(`PUT /api/workspaces/${workspace}`, { actor: workspace, connectors: [] });
      await see(card(revoked), "Withdrawn, and not sent: its grant was revoked");
      assert.equal(await approveButtons(card(revoked)).count(), 0);
    });
    await check(`${workspace}: the approver reads the response, scrubbed and as text`, async () => {
      await follow(card(rejected), "See the response");
      await see(page, "<b>No such project</b> for Bearer ****");
      await fitsAPhone(`${workspace}-response`);
      if (workspace === "desk") await inspect(page, "response");
    });
  }

  const withTools = (tools) => ({ connectors: [{ connector: "tracker", credential: "key", tools }] });
  for (const [what, method, body] of [
    ["tool", "PUT", withTools(["get_ticket"])],
    ["workspace", "DELETE"],
  ]) {
    await check(`an open inbox takes Approve away when the ${what} goes`, async () => {
      await api("PUT /api/workspaces/brief", withTools("*"));
      const id = await ask("brief", what);
      await page.goto("/approvals");
      assert.notEqual(await approveButtons(card(id)).count(), 0);
      await api(`${method} /api/workspaces/brief`, body);
      await see(card(id), "Withdrawn, and not sent");
      assert.equal(await approveButtons(card(id)).count(), 0);
    });
  }

  await check("an approval's own page follows its state, at a link too", async () => {
    const id = await ask("many", "followed");
    await page.goto(manyLink.replace("?", `/${id}?`));
    await api(`POST /api/approvals/${id}/approve`);
    await see(page, "Nothing has been sent yet");
    await api(`POST /api/approvals/${id}/approve`, { run: true });
    await see(page, '"ticket": "T-7"');
  });

  await check("Approve goes when the account does, and what was typed stays", async () => {
    const id = await ask("filed", "keyless");
    await page.goto("/approvals");
    await card(id).getByLabel("The reason").fill("Half typed");
    rmSync("filed.key");
    await see(card(id), "its account does not work");
    assert.equal(await approveButtons(card(id)).count(), 0);
    assert.equal(await card(id).getByLabel("The reason").inputValue(), "Half typed");
    await fitsAPhone("keyless");
    await page.goto(await linkOf("filed"));
    await see(card(id), "its account does not work");
    assert(!(await page.content()).includes("filed.key"), "the customer is told the operator's path");
  });

  await check("a test run shows the response once its write is approved", async () => {
    await page.context().clearCookies();
    await signIn(page, scene.adminToken, "/workspaces/many/grants/tracker/test?tool=create_ticket");
    await page.locator("[name='arg.project']").fill("tested");
    await page.locator("[name='arg.title']").fill("Broken link");
    await page.getByLabel("Use the real account").check();
    await press(page, "Run live");
    const address = await page.getByRole("link", { name: "Review it" }).getAttribute("href");
    await api(`POST /api${address}/approve`, { run: true });
    await see(page.locator("#result"), '"ticket": "T-7"');
    assert.equal(await page.getByText("Nothing has been sent").count(), 0);
    await fitsAPhone("tested");
  });

  await check("times move on", async () => {
    await page.goto("/approvals");
    await see(page.getByRole("article"), "in 23 h");
    await page.evaluate(() => {
      const now = Date.now;
      Date.now = () => now() + 3 * 3600_000;
    });
    await see(page.getByRole("article"), "3 h ago");
    await see(page.getByRole("article"), "in 20 h");
  });

  assert.deepEqual(failures, []);
});
