import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { agent, api, browse, inspect, press, scene, see, signIn } from "./harness.mjs";

const provider = (mode) => fetch(`${process.env.PROVIDER_CONTROL}/${mode}`);
const grantOf = (workspace, id) => api(`GET /api/workspaces/${workspace}/grants/${id}`);
const store = (id, grant, rest) => api(`PUT /api/workspaces/${id}`, { connectors: [grant], ...rest });
const tracker = { connector: "tracker", credential: null, tools: ["ping", "get_ticket"] };
const sheets = { connector: "spreadsheet", credential: null, tools: ["list_rows"] };

async function until(message, holds) {
  for (let tries = 0; tries < 150; tries++) {
    if (await holds()) return;
    await sleep(200);
  }
  assert.fail(message);
}

const becomes = (workspace, id, wanted) =>
  until(`${workspace} is not ${wanted}`, async () => (await grantOf(workspace, id)).readiness === wanted);

async function call(workspace, connector, tool, args) {
  const { token } = await api("POST /api/commands", { workspace });
  const body = JSON.stringify({ verb: "call", connector, tool, args });
  return (await fetch(scene.guest, { method: "POST", headers: { authorization: `Bearer ${token}` }, body })).status;
}

await browse(async (page) => {
  page.setDefaultTimeout(20_000);
  const failures = [];
  const check = async (name, steps) => {
    await provider("working");
    await steps().catch((error) => failures.push(`${name}: ${error.stack}`));
  };
  const look = async (name) => {
    await inspect(page, name);
    const size = page.viewportSize();
    await page.setViewportSize({ width: 320, height: 900 });
    if (scene.screenshots) await page.screenshot({ path: `${scene.screenshots}/${name}-320.png` });
    const isTooWide = await page.evaluate(() =>
      [document.documentElement, ...document.querySelectorAll("dialog[open], .side > nav")].some(
        (part) => part.scrollWidth > part.clientWidth,
      ),
    );
    if (isTooWide) failures.push(`${name} scrolls sideways at 320 px`);
    await page.setViewportSize(size);
  };
  const openLink = async (workspace, body) => {
    const link = new URL((await api(`POST /api/workspaces/${workspace}/connect-link`, body)).url);
    await page.goto(link.pathname + link.search);
  };
  const [dialog, tile] = [page.getByRole("dialog"), page.locator(".tile")];
  const enterKey = async () => {
    await press(tile, "Connect");
    await dialog.getByLabel("token").fill(scene.key);
    await press(dialog, "Verify and connect");
  };
  const openPopup = async () => {
    await press(tile, "Connect");
    const [popup] = await Promise.all([page.context().waitForEvent("page"), press(page, "Continue to Spreadsheet")]);
    await popup.getByRole("button", { name: "Allow" }).waitFor();
    return popup;
  };
  const hasTick = async () => (await page.locator(".toast use").getAttribute("href")) === "#i-connected";
  await signIn(page, scene.adminToken);

  await check("the link says who asks, and all that is granted", async () => {
    const github = { connector: "github", tools: "*", where: { owner: "acme" }, rate: "30/min", max_calls: 200 };
    await store("triage", github, { actor: "user_17", goal: "Sort new bug reports." });
    await openLink("triage", { asked_by: "Acme Support" });
    for (const text of ["Acme Support", "triage", "Sort new bug reports.", "user_17"]) await see(page, text);
    await look("asker");
    await press(tile, "Connect");
    for (const text of ["Acme Support", "user_17", "acme", "At most 30/", "At most 200 calls"]) await see(dialog, text);
    const folded = await dialog.locator(".power:has(details) > b").allTextContents();
    assert.deepEqual(folded, ["Follow a redirect, without the key, to"], "only the download hosts are folded away");
    assert.equal(await dialog.evaluate((open) => open.scrollTop), 0, "the dialog opens past who asks");
    await look("terms");
  });

  await check("a widened grant asks again, and the page then names the account", async () => {
    await store("solo", tracker);
    await openLink("solo");
    await store("solo", { ...tracker, tools: ["ping", "create_ticket"], autonomous: true });
    await enterKey();
    await see(dialog.getByRole("alert"), "has changed since it was shown");
    await see(dialog, "can change things without approval");
    assert.equal((await grantOf("solo", "tracker")).credential, null, "connected to terms that were not shown");
    await look("asked-again");
    await press(dialog, "Verify and connect");
    await see(tile, "grace@example.com");
    await look("named");
  });

  await check("a key from a workspace with no actor is offered to no other", async () => {
    await store("other", tracker);
    await page.goto("/workspaces/other/grants/tracker/connect");
    assert.doesNotMatch(await page.content(), /console_/);
  });

  await check("an outage is its own state, and clears by itself", async () => {
    await provider("outage");
    await page.goto("/workspaces/solo/grants/tracker/connect");
    await press(page, "Check again");
    await see(page.locator(".toast"), "could not be checked");
    assert(!(await hasTick()), "a tick for a check that did not run");
    await openLink("solo");
    await see(tile, "Could not check");
    assert.doesNotMatch(await tile.innerText(), /does not work/);
    await look("outage");
    await provider("working");
    await becomes("solo", "tracker", "connected");
  });

  await check("a live 401 shows, and a failed check has no tick", async () => {
    await provider("revoked");
    await call("solo", "tracker", "ping", {});
    await becomes("solo", "tracker", "error");
    await page.goto("/workspaces/solo/grants/tracker/connect");
    await press(page, "Check again");
    await see(page.locator(".toast"), "The check failed");
    assert(!(await hasTick()), "a tick for a failed check");
    await provider("working");
    await (await agent("solo"))("ping", {});
    await becomes("solo", "tracker", "connected");
  });

  await check("Escape stores nothing, and a hanging provider is given up on", async () => {
    await store("slow", tracker);
    await openLink("slow");
    await provider("hang");
    await enterKey();
    await see(dialog, "Waiting for Tracker");
    await sleep(1000);
    await page.keyboard.press("Escape");
    await sleep(1000);
    await provider("working");
    await sleep(1500);
    assert.equal((await grantOf("slow", "tracker")).credential, null, "the key was stored after Escape");
    await provider("hang");
    await enterKey();
    await see(tile, "Could not check");
  });

  await check("Nango's popup closes, and an abandoned session replaces nothing", async () => {
    await store("leads", sheets);
    await openLink("leads");
    const abandoned = await openPopup();
    const address = page.url();
    await abandoned.evaluate(`try { opener.top.location = "/taken-over" } catch {}`);
    await sleep(500);
    assert.equal(page.url(), address, "the popup navigated the page");
    await page.reload();
    const popup = await openPopup();
    await press(popup, "Allow");
    await until("the popup stays open", () => popup.isClosed());
    const { credential } = await grantOf("leads", "spreadsheet");
    await press(abandoned, "Allow");
    await sleep(4000);
    assert.equal((await grantOf("leads", "spreadsheet")).credential, credential, "the newer account was replaced");
    await abandoned.close();
  });

  await check("a token that a provider with no check refuses", async () => {
    assert.equal(await call("leads", "spreadsheet", "list_rows", { spreadsheet_id: scene.sheetId, sheet: "A" }), 401);
    await becomes("leads", "spreadsheet", "error");
    await openLink("leads");
    await see(tile, "This account does not work");
  });

  await check("a grant that is widened while Nango's page is open asks again", async () => {
    await store("widened", sheets);
    await openLink("widened");
    const popup = await openPopup();
    const hosted = popup.url();
    await store("widened", { ...sheets, tools: "*" });
    await see(tile, "that sign-in will not be used");
    const tab = await page.context().newPage();
    await tab.goto(hosted);
    await press(tab, "Allow");
    await sleep(4000);
    assert.equal((await grantOf("widened", "spreadsheet")).credential, null, "connected to terms that were not shown");
    await tab.close();
  });

  await check("an http grant with no account, or with another host's", async () => {
    const http = { connector: "http", hosts: ["files.test"], tools: ["get"] };
    await api("PUT /api/credentials/elsewhere", { connector: "http", hosts: ["other.test"], fields: { token: "t" } });
    await store("plain", { ...http, credential: "elsewhere" });
    await page.goto("/workspaces/plain/grants/http/connect");
    await see(tile, "Its account is not for files.test");
    await press(page, "Detach");
    await see(tile, "Granted, not connected");
    // A workspace with no active grant gets no token.
    await api("PUT /api/credentials/shared", { connector: "tracker", fields: { token: scene.key } });
    await api("PUT /api/workspaces/plain/grants/tracker", { ...tracker, credential: "shared" });
    assert.notEqual(await call("plain", "http", "get", { url: "https://files.test/after-detach" }), 200);
    await page.reload();
    await press(page, "Call with no key");
    await see(tile, "Calls with no key");
    await look("keyless");
    assert.equal(await call("plain", "http", "get", { url: "https://files.test/open" }), 200);
  });

  await check("the page of accounts", async () => {
    await page.goto("/accounts");
    const row = page.getByRole("row").filter({ hasText: "solo / tracker" });
    for (const text of ["Workspace solo", "grace@example.com", "Connected"]) await see(row, text);
    assert.equal(await row.locator("time").count(), 1, "no date");
    await look("accounts");
    await press(row, "Remove");
    await see(dialog, "1 grant will stop working");
    await look("remove");
    await press(dialog, "Remove account");
    await see(page, "Account removed");
    assert.equal(await row.count(), 0, "the account is still listed");
    assert.equal((await grantOf("solo", "tracker")).readiness, "error");
  });

  assert.deepEqual(failures, []);
});
