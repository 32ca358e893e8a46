import assert from "node:assert/strict";
import { browse, scene, see } from "./harness.mjs";

await browse(async (page) => {
  const { keyboard } = page;
  async function tabTo(target, key = "Tab") {
    await target.waitFor();
    for (let presses = 0; presses < 40; presses++) {
      await keyboard.press(key);
      if (await target.evaluate((element) => element.matches(":focus-visible"))) return;
    }
    assert.fail(`the keyboard does not reach ${target}`);
  }
  async function use(target, key = "Enter") {
    await tabTo(target);
    await keyboard.press(key);
  }

  await page.goto("/workspaces/release-notes");
  await page.locator("[name=token]:focus").waitFor();
  await keyboard.type(`${scene.adminToken}\n`);
  await use(page.getByRole("link", { name: "Add a connector" }));
  await use(page.getByRole("link", { name: "Widgets" }));
  await see(page, "0 of 500");

  const filter = page.getByLabel("Filter the operations");
  await tabTo(filter);
  await keyboard.insertText("widget_996");
  assert.equal(await page.locator(".operations > li:not([hidden])").count(), 1);
  await use(page.locator("[value=get_widget_996]"), "Space");
  // A tick outlasts the filter that found it.
  await tabTo(filter, "Shift+Tab");
  await keyboard.insertText("update 998");
  await use(page.locator("[value=update_widget_998]"), "Space");
  await use(page.locator("[data-load=update_widget_998] > summary"));
  await use(page.locator(".account [type=checkbox]"), "Space");
  await use(page.locator(".account [data-add]"));
  await keyboard.type("id");
  await tabTo(page.locator(".account textarea[name^=values]"));
  await keyboard.type("a-*\nb");
  await use(page.locator(".savebar .primary"));
  await use(page.getByRole("button", { name: "Allow this and save" }));
  await see(page, "It applies from the next call.");
});
