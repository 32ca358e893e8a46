import assert from "node:assert/strict";
import { api, browse, follow, inspect, press, scene, see } from "./harness.mjs";

await browse(async (page) => {
  const returnUrl = `${scene.provider}/host?from=settings`;
  const referrers = [];
  page.on(
    "request",
    (request) => request.url().startsWith(scene.provider) && referrers.push(request.headers().referer),
  );
  const link = new URL((await api("POST /api/workspaces/team/connect-link", { return_url: returnUrl })).url);
  await page.goto(link.pathname + link.search);

  await press(page, "Connect");
  await inspect(page, "sign-in");
  await press(page, "Continue to api");
  await press(page, "Deny");
  await see(page, "Access was not allowed");
  await inspect(page, "sign-in-failed");
  await follow(page, "Try again");
  await inspect(page, "sign-in-link");

  await press(page, "Connect");
  await press(page, "Continue to api");
  await see(page, "tickets:read");
  await press(page, "Allow");
  await see(page, "Back at the host");
  assert.equal(page.url(), returnUrl);
  assert(
    referrers.every((referrer) => !referrer?.startsWith(scene.console)),
    "the link and the code stay secret",
  );
});
