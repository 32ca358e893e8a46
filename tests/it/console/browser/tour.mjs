import { agent, browse, follow, inspect, press, scene, see, signIn } from "./harness.mjs";

const call = await agent("support-triage");
await call("get_ticket", { project: "web", id: 482 });
await call("ping", {});
await call("create_ticket", { project: "web", title: "Checkout fails for guests" });

await browse(async (page) => {
  await page.goto("/login");
  await inspect(page, "sign-in");
  await signIn(page, scene.adminToken);
  for (const [name, address] of Object.entries({
    workspaces: "/workspaces",
    "in-file": "/workspaces/nightly-docs",
    catalogue: "/workspaces/support-triage/catalogue",
    github: "/workspaces/support-triage/grants/github",
    account: "/workspaces/support-triage/grants/tracker/connect",
    bench: "/workspaces/support-triage/grants/github/test",
    authority: "/authority",
    activity: "/activity",
    missing: "/workspaces/gone",
    workspace: "/workspaces/support-triage",
  })) {
    await page.goto(address);
    await inspect(page, name);
  }
  await press(page, "Make a connect link");
  await page.getByLabel(/^Link expires/).waitFor();
  await press(page.getByRole("listitem").filter({ hasText: "Tracker" }).first(), "Revoke");
  await see(page, "A connection stays at Nango");
  await inspect(page, "revoke");
  await press(page, "Revoke grant");
  await see(page, "Grant revoked.");
  await follow(page, "Approvals");
  await page.getByRole("row").filter({ hasText: "tracker.create_ticket" }).getByRole("link").first().click();
  await see(page, "A write to Tracker");
  await inspect(page, "approval");
  await press(page, "Sign out");
  await see(page, "Sign in to Keyhatch");
});
