import { browse, inspect, press, scene, see, signIn } from "./harness.mjs";

await browse(async (page) => {
  await signIn(page, scene.adminToken, "/workspaces/builder");
  await page.goto("/workspaces/builder");
  await see(page, "route * /repos/**");
  await inspect(page, "powers-workspace");
  await page.goto("/authority?workspace=builder&access=autonomous");
  await see(page, "route * /repos/**");
  await inspect(page, "powers-authority");

  for (const [grant, shown] of [
    ["github", "route * /repos/**"],
    ["anthropic", "hosted_tools"],
  ]) {
    await page.goto(`/workspaces/builder/grants/${grant}/connect`);
    await press(page, "Connect");
    await see(page.getByRole("dialog"), shown);
    await inspect(page, `powers-connect-${grant}`);
  }

  await page.goto("/workspaces/builder/grants/github");
  await page.getByLabel("Routes").fill("GET /repos/acme/**\n");
  await press(page, "Save grant");
  await see(page, "It applies from the next call.");
  await see(page, "route GET /repos/acme/**");
  await inspect(page, "powers-routes");

  await page.goto("/workspaces/builder/grants/anthropic");
  await page.getByRole("checkbox", { name: "hosted_tools" }).uncheck();
  await page.getByRole("checkbox", { name: "remote_urls" }).check();
  await press(page, "Save grant");
  await press(page, "Allow this and save");
  await see(page, "It applies from the next call.");
  await see(page.locator(".power"), "remote_urls");
  await inspect(page, "powers-opt-ins");
});
