// From a chart to a refusal's reason; "As of" in a zone that is not the server's; addresses that are no page.

import assert from "node:assert/strict";
import { agent, browse, follow, inspect, press, scene, signIn } from "./harness.mjs";

const failures = [];
const check = (holds, message) => holds || failures.push(message);

const call = await agent("support-triage");
for (let poll = 0; poll < 5; poll++) await call("create_ticket", { project: "web", title: "Checkout fails" });
await call("get_ticket", { project: "web", id: 1 });
await call("get_ticket", { project: "payroll", id: 1 });

await browse(
  async (page) => {
    const text = () => page.locator("main").innerText();
    const rows = () => page.locator(".calls > li").count();
    const shows = async (part, message) => check((await text()).includes(part), `${message}: no "${part}"`);
    const go = async (action) => {
      await Promise.all([page.waitForEvent("load"), action()]);
      return Object.fromEntries(new URL(page.url()).searchParams);
    };
    const look = async (name) => {
      await inspect(page, name);
      const size = page.viewportSize();
      await page.setViewportSize({ width: 320, height: 900 });
      check(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
      if (scene.screenshots) await page.screenshot({ path: `${scene.screenshots}/${name}-320.png` });
      await page.setViewportSize(size);
    };

    await signIn(page, scene.adminToken, "/activity?workspace=support-triage&connector=tracker&period=7d");
    await shows("1 held", "polls count once");
    await look("activity-filtered");

    const bar = page
      .getByRole("group", { name: /^Refusals/ })
      .getByRole("link")
      .last();
    const refusals = Number((await bar.textContent()).match(/tracker: (\d+)/)[1]);
    await go(() => bar.click());
    check((await rows()) === refusals, `a bar of ${refusals} refusals leads to ${await rows()} calls`);
    await shows("This grant limits project to", "a bar leads to the reason");
    // A lone call is unfolded already, and early in a bar there is no other.
    if (refusals > 1) await page.locator("summary", { hasText: "payroll" }).click();
    await look("calls");

    const carried = await go(() => page.locator("details[open]").getByRole("link").first().click());
    check(
      carried.connector === "tracker" && carried.ending === "refused" && carried.period === "7d",
      `the filters reach the command: ${page.url()}`,
    );
    check((await rows()) === 1, "the command's page is filtered");
    await go(() => follow(page, "Clear"));
    check((await rows()) === 3, "polls are left out");
    await look("command-reasons");
    await page.getByLabel("With polls").check();
    await go(() => press(page, "Filter"));
    check((await rows()) === 7, "polls are shown on request");

    // The hour moves on every two minutes, which must not happen between the figure and its list.
    const untilNextBar = 120_000 - (Date.now() % 120_000);
    if (untilNextBar < 15_000) await page.waitForTimeout(untilNextBar);
    await page.goto("/activity?period=1h");
    const figure = page
      .getByRole("row", { name: /^tracker/ })
      .getByRole("link")
      .nth(1);
    const calls = Number(await figure.textContent());
    await go(() => figure.click());
    check((await rows()) === calls, `a row of ${calls} calls leads to ${await rows()}`);
    check(
      (await go(() => follow(page.locator(".crumbs"), "Activity"))).period === "1h",
      "the way back keeps the period",
    );

    const asOf = async (typed) => {
      await page.getByLabel("As of").fill(typed);
      await go(() => press(page, "Filter"));
    };
    await page.goto("/authority");
    await asOf("2024-03-05 09:00");
    await shows("9:00:00", "the instant is in the browser's zone");
    await shows("2024-03-05 00:00:00 UTC", "a time is read in the browser's zone");
    await asOf("yesterday");
    await shows("As of", "yesterday is a time");
    await asOf("soon");
    await shows("is not a time", "a bad time is explained");
    check((await page.getByLabel("As of").inputValue()) === "soon", "a bad time stays in its field");
    await look("authority-bad-time");
    await asOf("0s");
    await look("authority-as-of");
    const csv = await page.getByRole("link", { name: "Export CSV" }).getAttribute("href");
    const shown = await page.locator("#as-of time").getAttribute("datetime");
    check(new URL(csv, scene.console).searchParams.get("at") === shown, `the CSV is as of ${shown}: ${csv}`);
    const lines = (await (await page.request.get(csv)).text()).trim().split("\n").length;
    check(lines === (await page.getByRole("row").count()), "the CSV has the page's rows");

    for (const address of ["/pulse", "/logout", "/workspaces/", "/workspaces/a/b/c", "/approve/a/b", "/nothing"]) {
      const response = await page.goto(address);
      check(response.headers()["content-type"]?.startsWith("text/html"), `${address} is a page`);
      check(response.headers()["content-security-policy"], `${address} has the console's headers`);
    }
    await shows("Back to the console", "a missing page leads back");
    await look("no-such-page");
  },
  { timezoneId: "Asia/Tokyo", locale: "en-US" },
);
assert.deepEqual(failures, []);
