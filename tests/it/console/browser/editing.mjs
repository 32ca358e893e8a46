import assert from "node:assert/strict";
import { agent, api, browse, inspect, press, scene, see, signIn } from "./harness.mjs";
import { randomGrant } from "./random_grants.mjs";

const SEEDS = 36;
const TEAM = "/workspaces/team";

const define = (...connectors) => api(`PUT /api${TEAM}`, { actor: "user_17", connectors });
const grant = (id) => api(`GET /api${TEAM}/grants/${id}`);
const account = (name) => api(`PUT /api/credentials/${name}`, { connector: "tracker", fields: { token: scene.key } });

await browse(async (page) => {
  page.setDefaultTimeout(20_000);
  page.on("dialog", (dialog) => dialog.accept());
  const failures = [];
  const check = (name, steps) => steps().catch((error) => failures.push(`${name}: ${error.stack}`));
  const edit = (id) => page.goto(`${TEAM}/grants/${id}`);
  const tick = (name) => page.getByRole("checkbox", { name });
  const [review, alert, limits] = [page.locator("#review"), page.getByRole("alert"), page.locator("#grant-limits")];
  const openPanel = async (tool) => {
    await page.locator(`[data-load=${tool}] > summary`).click();
    await page.locator(`[data-load=${tool}] .account`).waitFor();
    return page.locator(`[data-load=${tool}] .account`);
  };
  const addLimit = async (within, argument, values) => {
    await press(within, "Add a limit");
    await page.keyboard.type(argument);
    await within.getByLabel("Allowed values").last().fill(values);
  };
  const submit = (button) => Promise.all([page.waitForEvent("load"), press(page, button)]);
  const look = async (name) => {
    await inspect(page, name);
    const viewport = page.viewportSize();
    await page.setViewportSize({ width: 320, height: 700 });
    if (scene.screenshots) await page.screenshot({ path: `${scene.screenshots}/${name}-320.png` });
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    await page.setViewportSize(viewport);
    assert(width <= 320, `${name} scrolls sideways at 320 px`);
  };
  await Promise.all(["first", "second"].map(account));
  await signIn(page, scene.adminToken);

  for (let seed = 1; seed <= SEEDS; seed++) {
    const written = { ...randomGrant(seed), id: "random" };
    await check(`an untouched form changes nothing, with seed ${seed}: ${JSON.stringify(written)}`, async () => {
      const before = (await define(written)).connectors[0];
      const openSome = async () => {
        const tools = await page.locator("[data-load]").evaluateAll((all) => all.map((one) => one.dataset.load));
        for (const tool of tools.filter((_, index) => (seed >> index) % 3)) await openPanel(tool);
      };
      await edit("random");
      await openSome();
      await submit("Save grant");
      await see(page, "There was nothing to save.");
      assert.deepEqual(await grant("random"), before);

      await openSome();
      await page.getByLabel("Rate", { exact: true }).fill("1/day");
      await submit("Save grant");
      assert.deepEqual({ ...(await grant("random")), etag: before.etag }, { ...before, rate: "1/day" });
    });
  }

  await check("a star and its opt-in outlast other edits", async () => {
    await define({ connector: "anthropic", tools: ["*", "hosted_tools"] });
    await edit("anthropic");
    await page.getByLabel("Rate", { exact: true }).fill("60/min");
    await submit("Save grant");
    assert.deepEqual((await grant("anthropic")).tools, ["*", "hosted_tools"]);

    await define({ connector: "tracker", autonomous: true, tools: ["*", "loud"] });
    await edit("tracker");
    await (await openPanel("create_ticket")).getByLabel("Approval for this operation").selectOption("false");
    await submit("Save grant");
    const own = { name: "create_ticket", autonomous: false };
    assert.deepEqual((await grant("tracker")).tools, ["*", own, "loud"]);
    await tick("ping").uncheck();
    assert(!(await tick("Every operation").isChecked()), "a star is shown that would not be saved");
    await submit("Save grant");
    await tick("Every operation").check();
    await press(page, "Save grant");
    await see(review, "Operations that are declared later are granted too");
    await submit("Allow this and save");
    assert.deepEqual((await grant("tracker")).tools, [own, "loud", "*"]);
  });

  await check("panels follow the unsaved form", async () => {
    await define({ connector: "github", tools: ["get_issue", "create_issue"] });
    await edit("github");
    await addLimit(limits, "repo", "web");
    await page.getByRole("switch", { name: "Autonomous", exact: true }).check();
    const panel = await openPanel("create_issue");
    await see(panel, "None: it goes out unseen.");
    await see(panel.locator(".pair"), "web");
    await see(page.locator("#badges-create_issue"), "Autonomous");
    await see(page.locator("#allowed"), "Write without approval");
    await limits.getByLabel("Allowed values").fill("docs");
    await panel.getByLabel("limits of its own").check();
    assert.equal(await panel.getByLabel("Allowed values").inputValue(), "docs");
    const bounds = panel.getByText("Bounds and exceptions");
    assert((await bounds.boundingBox()).width > 100, "an operation's bounds are drawn as its arrow");
    await bounds.click();
    await panel.getByLabel("Except").fill("docs-hr");
    await see(panel.locator(".pair"), "docs except docs-hr");
    await press(page, "Save grant");
    await see(review, "Writes no longer wait for a person: create_issue");
    assert.equal((await grant("github")).autonomous, false, "it was saved before it was confirmed");
    await look("editing-review");
    await submit("Allow this and save");
    const own = { name: "create_issue", where: { repo: { is: "docs", not: "docs-hr" } } };
    assert.deepEqual((await grant("github")).tools, ["get_issue", own]);
  });

  await check("a save says each way in which it widens, and only those", async () => {
    const where = { project: { is: "docs-*", not: "docs-hr" }, id: { max: 50 } };
    const tools = ["get_ticket", { name: "create_ticket", where: { title: "bug" } }];
    await define({ connector: "tracker", tools, where, rate: "5/min", max_calls: 9 });
    await edit("tracker");
    await limits.getByLabel("Allowed values").first().fill("docs-h*");
    await limits.getByLabel("At most").last().fill("40");
    await submit("Save grant");

    await limits.getByLabel("Except").first().fill("");
    await limits.getByLabel("At most").last().fill("41");
    await press(await openPanel("create_ticket"), "Remove this limit");
    await page.getByRole("switch", { name: "Autonomous within targets" }).check();
    await tick("loud").check();
    await page.getByLabel("Rate", { exact: true }).fill("");
    await page.getByLabel("Calls per command").fill("10");
    await press(page, "Save grant");
    await review.waitFor();
    const said = (await review.locator("li").allInnerTexts()).map((text) => text.trim());
    assert.deepEqual(said, [
      "project may be docs-h*, where it was limited to docs-h* except docs-hr: get_ticket",
      "id may be a whole number from 0 to 41, where it was limited to a whole number from 0 to 40: get_ticket",
      "Routine writes within a command's targets no longer wait for a person: create_ticket",
      "title is no longer limited to bug: create_ticket",
      "It may use a new opt-in: loud",
      "The rate is no longer limited to 5/min.",
      "Calls per command go from 9 to 10.",
    ]);
    await page.getByLabel("Calls per command").fill("11");
    assert(await review.isHidden(), "a review outlasts an edit");
  });

  await check("errors name what is on the page", async () => {
    await define({ connector: "github", tools: ["get_issue", "list_issues", "create_issue"] });
    await edit("github");
    const panel = await openPanel("create_issue");
    await panel.getByLabel("limits of its own").check();
    await addLimit(panel, "repository", "web");
    await press(page, "Save grant");
    await see(alert, /The limit on .?repository.? of the operation .?create_issue/);
    await see(page.locator("#allowed"), "there is no argument");
    await look("editing-error");
    await panel.getByLabel("Argument").fill("repo");
    await addLimit(limits, "owner", "!acme");
    await page.getByLabel("Routes").fill("GET /user");
    await press(page, "Save grant");
    await see(alert, "Put it under “Bounds and exceptions”");
    await see(alert, "Remove the routes, or give the limits");
    assert.doesNotMatch(await alert.innerText(), /\[\d|where\b|`/i);
  });

  await check("a refusal's suggestion changes the grant that it names", async () => {
    const second = { connector: "tracker", id: "tracker-2", credential: "second", tools: ["ping"] };
    await define({ connector: "tracker", credential: "first", tools: [], where: { project: "web" } }, second);
    const call = await agent("team");
    const read = () => call("get_ticket", { project: "web", id: 1 });
    assert.equal((await read()).error.code, "not_granted");
    assert.equal((await call("ping", {})).error.code, "not_granted");
    await page.goto(TEAM);
    const card = page.locator(".offer");
    assert.equal(await card.count(), 1, "`ping` has no `project`, so it cannot work and is not offered");
    await see(card, "Adds these to the grant tracker, which uses the account first.");
    await see(card.locator(".pair"), "web");
    await look("editing-suggestion");

    await api(`PUT /api${TEAM}`, { actor: "user_17", connectors: [second] });
    await press(card, "Accept");
    await see(alert, "has changed since");
    await page.reload();
    await see(card, "Adds a new grant tracker, which works once an account is connected.");
    await submit("Accept");
    assert.deepEqual([(await grant("tracker")).tools, (await grant("tracker-2")).tools], [["get_ticket"], ["ping"]]);
    assert.equal((await read()).error.code, "not_connected");
  });

  await check("goals in everyday words", async () => {
    for (const [goal, connector, tool] of [
      ["use ChatGPT to draft replies", "OpenAI", "create_response"],
      ["clone the repo", "GitHub", "git_fetch"],
    ]) {
      await api(`PUT /api${TEAM}`, { actor: "user_17", goal });
      await page.goto(TEAM);
      const tools = await page.locator(".offer", { hasText: connector }).locator(".tools code").allInnerTexts();
      assert(tools.includes(tool), `${goal}: ${tools}`);
    }
  });

  await check("a deleted credential blocks nothing, and can be detached", async () => {
    await account("doomed");
    await define({ connector: "tracker", credential: "doomed", tools: ["ping", "get_ticket"] });
    await api("DELETE /api/credentials/doomed");
    await edit("tracker");
    await tick("ping").uncheck();
    await submit("Save grant");
    await page.goto(TEAM);
    await press(page, "Edit goal");
    await page.getByRole("textbox", { name: /^Goal/ }).fill("Tidy up.");
    await submit("Save workspace");
    const { goal, connectors } = await api(`GET /api${TEAM}`);
    assert.deepEqual([goal, connectors[0].tools, connectors[0].credential], ["Tidy up.", ["get_ticket"], "doomed"]);
    await page.goto(`${TEAM}/grants/tracker/connect`);
    await look("editing-deleted");
    await submit("Detach");
    assert.equal((await grant("tracker")).credential, null);
  });

  await check("the actor and the allowed hosts are edited", async () => {
    await api("PUT /api/credentials/own", { connector: "tracker", actor: "user_17", fields: { token: scene.key } });
    const allow = ["@npm", { host: "none.test", methods: [] }];
    const connectors = [{ connector: "tracker", credential: "own", tools: [] }];
    await api(`PUT /api${TEAM}`, { actor: "user_17", allow, connectors });
    await page.goto(TEAM);
    await press(page, "Edit details");
    const [actor, hosts] = [page.getByRole("textbox", { name: /^Actor/ }), page.getByLabel("Allowed hosts")];
    const shown = await hosts.inputValue();
    await hosts.fill(`${shown}\nhttps://files.test/`);
    await press(page, "Save workspace");
    await see(alert, "Allowed hosts:");
    await hosts.fill(`${shown}\nfiles.test (get, POST)`);
    await actor.fill("user_4");
    await press(page, "Save workspace");
    await see(alert, /The grant .?tracker.?, account: own belongs to another actor/);
    await look("editing-workspace");
    await actor.fill("user_17");
    await submit("Save workspace");
    await api(`PUT /api${TEAM}/grants/tracker`, { connector: "tracker", tools: [] });
    await page.reload();
    await press(page, "Edit details");
    await actor.fill("user_4");
    await submit("Save workspace");
    const saved = await api(`GET /api${TEAM}`);
    assert.deepEqual(
      [saved.actor, saved.allow],
      ["user_4", [...allow, { host: "files.test", methods: ["GET", "POST"] }]],
    );
  });

  await check("edits outlast the session", async () => {
    await define({ connector: "tracker", tools: "*" });
    await edit("tracker");
    await page.getByLabel("Rate", { exact: true }).fill("7/min");
    await page.context().clearCookies();
    await press(page, "Save grant");
    const dialog = page.getByRole("dialog", { name: "Sign in again" });
    await press(dialog, "Cancel");
    await see(alert, "What you have typed stays.");
    await press(page, "Save grant");
    await dialog.getByLabel("token").fill("wrong");
    await press(dialog, "Sign in");
    await see(dialog, "neither the admin token");
    await look("editing-sign-in");
    assert.equal((await grant("tracker")).rate, undefined);
    await dialog.getByLabel("token").fill(scene.adminToken);
    await submit("Sign in");
    assert.equal((await grant("tracker")).rate, "7/min");

    await page.getByLabel("Rate", { exact: true }).fill("6/min");
    await page.context().clearCookies();
    await page.request.post("/login", { form: { token: scene.adminToken } });
    await submit("Save grant");
    assert.equal((await grant("tracker")).rate, "6/min", "after signing in elsewhere");
  });

  assert.equal(failures.length, 0, failures.join("\n\n"));
});
