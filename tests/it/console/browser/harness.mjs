// Starts Chromium on the scene that the Rust test describes on stdin, and watches every page for trouble.
//
// With SCREENSHOTS set to a folder, each stop is pictured there, and the stylesheet and script come from the source tree.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

export const scene = JSON.parse(readFileSync(0, "utf8"));
export const PHONE = { width: 390, height: 844 };
const DESK = { width: 1360, height: 860 };

const require = createRequire(`${scene.modules}/`);
const axe = require("axe-core").source;
const troubles = [];

/** Runs `steps` on a new page. Any script error, breach of policy, outside request or secret fails the test. */
export async function browse(steps, options = {}) {
  const programs = process.env.PATH.split(":").map((folder) => `${folder}/chromium`);
  const browser = await require("playwright-core").chromium.launch({
    executablePath: programs.find(existsSync) ?? assert.fail("chromium is not on PATH"),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-first-run",
      "--no-proxy-server",
      `--host-resolver-rules=MAP connect.test ${scene.connect}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *localhost`,
    ],
  });
  try {
    const context = await browser.newContext({
      baseURL: scene.console,
      viewport: DESK,
      ignoreHTTPSErrors: true,
      ...options,
    });
    context.setDefaultTimeout(45_000);
    const page = await context.newPage();
    watch(page);
    if (scene.screenshots) {
      await page.route(/\/assets\//, (route) => {
        const file = new URL(
          `../../../../src/admin/console${new URL(route.request().url()).pathname}`,
          import.meta.url,
        );
        return route.fulfill({ path: fileURLToPath(file) });
      });
    }
    await steps(page);
    assert.deepEqual(troubles, []);
  } finally {
    await browser.close();
  }
}

function watch(page) {
  page.on("pageerror", (error) => troubles.push(error.stack));
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && troubles.push(line.text()));
  const isExpected = (url) => url.startsWith(scene.console) || url.startsWith(scene.provider ?? scene.console);
  page.on("request", (request) => isExpected(request.url()) || troubles.push(request.url()));
  page.on("response", async (response) => {
    const body = await response.text().catch(() => "");
    if (scene.secrets.some((secret) => body.includes(secret))) troubles.push(`a secret in ${response.url()}`);
  });
}

/** Puts the page as it stands through axe-core: light at a desk's width, and dark at a phone's. */
export async function inspect(page, name) {
  const viewport = page.viewportSize();
  await page.evaluate(`window.axe || (() => { ${axe} })()`);
  const looks = [
    ["light", "light", DESK],
    ...(scene.screenshots ? [["dark", "dark", DESK]] : []),
    ["phone", "dark", PHONE],
  ];
  for (const [look, colorScheme, size] of looks) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    const { violations, isTooWide } = await page.evaluate(async () => ({
      violations: (await window.axe.run({ preload: false, resultTypes: ["violations"] })).violations,
      isTooWide: document.documentElement.scrollWidth > innerWidth,
    }));
    for (const { id, nodes } of violations)
      troubles.push(`${name}, ${look}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    if (isTooWide) troubles.push(`${name}, ${look}: it scrolls sideways`);
    if (scene.screenshots) {
      const isModal = await page.locator("dialog[open]").count();
      const height = isModal
        ? size.height
        : Math.min(1700, await page.evaluate(() => document.documentElement.scrollHeight));
      await page.setViewportSize({ ...size, height });
      await page.screenshot({ path: `${scene.screenshots}/${name}-${look}.png` });
    }
  }
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize(viewport);
}

export async function signIn(page, token, address = "/") {
  await page.goto(address);
  await page.getByLabel("Admin or approver token").fill(token);
  await page.getByLabel("Your name").fill("Ada");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name }).first().click();
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

export async function api(line, body) {
  const [method, path] = line.split(" ");
  const headers = { authorization: `Bearer ${scene.adminToken}` };
  const response = await fetch(scene.console + path, { method, headers, body: JSON.stringify(body) });
  assert(response.ok, `${line}: ${response.status}`);
  return response.status === 204 ? undefined : response.json();
}

/** A new command in `workspace`, as a function that calls the tracker's tools. */
export async function agent(workspace) {
  const { token } = await api("POST /api/commands", { workspace });
  return async (tool, args) => {
    const body = JSON.stringify({ verb: "call", connector: "tracker", tool, args });
    return (await fetch(scene.guest, { method: "POST", headers: { authorization: `Bearer ${token}` }, body })).json();
  };
}
