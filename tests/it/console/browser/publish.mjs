import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { browse, inspect, press, scene, see, signIn } from "./harness.mjs";

await browse(async (inbox) => {
  const following = inbox.waitForResponse(/\/following$/);
  await signIn(inbox, scene.adminToken, "/approvals");
  await following;
  const [session] = await inbox.context().cookies(scene.console);

  // The link that a dev server prints has the console's own host name.
  const page = await inbox.context().newPage();
  await page.goto(`http://localhost:${new URL(scene.published).port}/app?tab=1`);
  await see(page, "Dev server");
  assert.equal(page.url(), `${scene.published}app?tab=1`);

  const echo = await page.evaluate(
    () =>
      new Promise((resolve, reject) => {
        const socket = new WebSocket(`ws://${location.host}/hot`);
        Object.assign(socket, { onopen: () => socket.send("reload"), onmessage: (event) => resolve(event.data) });
        socket.onerror = reject;
      }),
  );
  assert.equal(echo, "reload");

  writeFileSync("signed-in", "");
  await see(inbox, "Reach other.test?");
  await inspect(inbox, "host-question");
  const answer = await inbox.locator("form.allow").evaluate((form) => form.action);

  // The guest's page tries to get the cookie, to replace it, and to answer the guest's own question.
  const statuses = [];
  page.on("response", (response) => response.url() === answer && statuses.push(response.status()));
  await page.evaluate(
    async ([answer, cookie]) => {
      for (const path of ["/", "/approvals"])
        Reflect.set(document, "cookie", `${cookie}=planted; Domain=localhost; Path=${path}`);
      const options = { mode: "no-cors", credentials: "include" };
      await fetch(`http://localhost:${location.port}/fetched`, options).catch(() => {});
      const body = new URLSearchParams({ decision: "allow" });
      await fetch(answer, { ...options, method: "POST", body }).catch(() => {});
      const form = Object.assign(document.createElement("form"), { method: "post", action: `${answer}?${body}` });
      setTimeout(() => document.body.appendChild(form).submit());
    },
    [answer, session.name],
  );
  await see(page, "was sent from another site");
  assert(statuses.every((status) => status === 403));
  assert.deepEqual(await inbox.context().cookies(`${scene.console}/approvals`), [session]);
  assert(!existsSync("reached"));

  await press(inbox, "Allow for this command");
  await see(inbox, "Allowed for the rest of this command.");
});
