import assert from "node:assert/strict";
import { browse, inspect, press, scene, see, signIn } from "./harness.mjs";

await browse(
  async (page) => {
    await signIn(page, scene.adminToken, "/approvals");
    const card = page.getByRole("article").filter({ hasText: "Get ticket on" });
    await see(card, "This read waits because");
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it scrolls sideways");
    if (scene.screenshots) await page.screenshot({ path: `${scene.screenshots}/narrow.png`, fullPage: true });
    await inspect(page, "described");
    await press(card, "Allow for this command");
    await see(card, "Approved");
  },
  { viewport: { width: 320, height: 640 } },
);
