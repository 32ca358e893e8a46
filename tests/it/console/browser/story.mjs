import assert from "node:assert/strict";
import { api, browse, follow, inspect, press, scene, see, signIn } from "./harness.mjs";

const grant = () => api("GET /api/workspaces/sales-agent/grants/spreadsheet");

await browse(async (page) => {
  await signIn(page, scene.adminToken);
  for (const [section, empty] of [
    ["Approvals", "Nothing is waiting"],
    ["Authority", "No agent may do anything"],
    ["Activity", "No calls yet"],
    ["Workspaces", "No workspaces yet"],
  ]) {
    await follow(page, section);
    await see(page, empty);
    await inspect(page, `empty-${section.toLowerCase()}`);
  }

  // A bad id is explained in the form, which keeps what was typed.
  await press(page, "Create a workspace");
  await page.getByLabel("Id", { exact: true }).fill("sales agent");
  await page.getByLabel("Actor").fill("user_17");
  await page.getByLabel("Goal").fill("Track new leads from the contact form.");
  await press(page, "Create workspace");
  await see(page.getByRole("alert"), "is not a valid id");
  await inspect(page, "new-workspace");
  await page.getByLabel("Id", { exact: true }).fill("sales-agent");
  await press(page, "Create workspace");

  // Suggest: reads come first.
  await see(page, "Workspace created.");
  const offers = page.locator(".offer");
  assert.deepEqual(await offers.locator("h3").allTextContents(), [
    "Let it read Spreadsheet",
    "Let it change Spreadsheet",
  ]);
  await inspect(page, "suggestions");
  await press(offers.first(), "Accept");
  await see(page, "Granted, not connected");

  // Grant: a tick can be undone.
  await follow(page, "Spreadsheet");
  const tick = (name) => page.getByRole("checkbox", { name });
  await tick("update_cell").check();
  await Promise.all([page.waitForEvent("load"), press(page, "Undo changes")]);
  assert(!(await tick("update_cell").isChecked()));
  assert(!(await page.getByRole("switch", { name: "Autonomous", exact: true }).isChecked()));
  await tick("append_row").check();
  await page.getByLabel("What append_row allows").click();
  await see(page, "A person approves each call.");
  await press(page.locator(".setting"), "Add a limit");
  await page.keyboard.type("sheet");
  await page.getByLabel("Allowed values").fill("Leads");
  await page.getByText("Bounds and exceptions").click();
  await page.getByLabel("Except, one a line").fill("Salaries");
  await inspect(page, "grant");
  await press(page, "Save grant");
  await press(page, "Allow this and save");
  await see(page, "It applies from the next call.");
  const { tools, where, readiness } = await grant();
  assert.deepEqual(
    [tools.sort(), where, readiness],
    [["append_row", "list_rows", "read_range"], { sheet: { is: "Leads", not: "Salaries" } }, "granted"],
  );
  await see(page, "Ruled out by a limit");

  // A mock run needs no account, and no live one is offered.
  await follow(page, "Test run");
  await follow(page, "append_row");
  const fillRow = async () => {
    await see(page, "Add one row below");
    await page.getByLabel("spreadsheet_id").fill(scene.sheetId);
    await page.getByLabel(/^values/).fill('["Grace", "=1+1"]');
  };
  await fillRow();
  assert.equal(await page.getByRole("button", { name: "Run live" }).count(), 0);
  await press(page, "Run as a mock");
  await see(page, `POST https://sheets.googleapis.com/v4/spreadsheets/${scene.sheetId}/values/`);
  await see(page, "authorization: Bearer ***");

  // Connect: a closed popup leaves it granted, and a finished one shows without a reload.
  await follow(page, "Connection");
  const openPopup = async () => {
    const [popup] = await Promise.all([page.waitForEvent("popup"), press(page, "Continue to Spreadsheet")]);
    await popup.getByRole("button", { name: "Allow" }).waitFor();
    return popup;
  };
  await press(page, "Connect");
  await see(page.getByRole("dialog"), "sheets.googleapis.com");
  await see(page.getByRole("dialog"), "https://www.googleapis.com/auth/spreadsheets");
  await inspect(page, "confirm");
  await (await openPopup()).close();
  await see(page, "The window was closed");
  assert.equal((await grant()).readiness, "granted");
  await page.evaluate("window.sameDocument = true");
  await press(page, "Connect");
  const popup = await openPopup();
  await press(popup, "Allow");
  await page.locator(".tile").getByText("Connected", { exact: true }).waitFor();
  await see(page.locator("#connection"), "auth/calendar");
  assert(await page.evaluate("window.sameDocument"));
  await inspect(page, "connected");

  // A live run needs consent each time, and a live write is held.
  await follow(page, "Test run");
  await page.getByLabel("spreadsheet_id").fill(scene.sheetId);
  await press(page, "Run live");
  await see(page.getByRole("alert"), "A live run needs your consent");
  await tick("Use the real account").check();
  await press(page, "Run live");
  await see(page, "pasted by mistake: ****");
  assert(!(await tick("Use the real account").isChecked()));
  await follow(page, "append_row");
  await fillRow();
  await tick("Use the real account").check();
  await press(page, "Run live");
  await see(page, "Held at the write gate");
  await inspect(page, "test-run");

  await follow(page, "Approvals");
  await see(page.locator(".arguments"), "=1+1");
  await press(page, "Approve and send");
  await see(page, "Approved and sent.");

  await follow(page, "Activity");
  await follow(page.getByRole("row").filter({ hasText: "1 write" }), "test_");
  await page.locator("summary:has(.ok)").click();
  await see(page.locator("details[open]"), "Decided by");
  await inspect(page, "command");
});
