import assert from "node:assert/strict";
import { api, browse, follow, inspect, press, scene, see } from "./harness.mjs";

await browse(async (page) => {
  // What a browser that blocks popups gives.
  await page.addInitScript("window.open = () => null");
  const link = new URL((await api("POST /api/workspaces/sales-agent/connect-link")).url);
  await page.goto(link.pathname + link.search);
  assert.equal(await page.getByRole("link").count(), 0);
  const tile = (name) => page.getByRole("region", { name });
  const isConnected = (name) => tile(name).getByText("Connected", { exact: true }).waitFor();

  await press(tile("Spreadsheet"), "Connect");
  await press(page, "Continue to Spreadsheet");
  await see(page, "Your browser blocked the popup");
  await inspect(page, "connect");
  const [tab] = await Promise.all([page.context().waitForEvent("page"), follow(page, "in a new tab")]);
  await press(tab, "Allow");
  await page.bringToFront();
  await isConnected("Spreadsheet");

  await press(tile("Tracker"), "Connect");
  await page.getByLabel("token").filter({ visible: true }).fill("a-wrong-key");
  await press(page, "Verify and connect");
  await see(page.getByRole("alert"), "The credential was refused");
  await inspect(page, "key");
  await page.getByLabel("token").filter({ visible: true }).fill(scene.key);
  await press(page, "Verify and connect");
  await isConnected("Tracker");
});
