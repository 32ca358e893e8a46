// The server renders complete pages. This script submits forms in the background, and refreshes parts of a page.

const STATUS_POLL_MS = 2000;
// An account can stop working, or a guest stop waiting, with no change to any approval.
const MAX_STALE_MS = 10_000;
const PREVIEW_DELAY_MS = 200;
const CONNECT_POLL_MS = 1000;
const CONNECT_TIMEOUT_MS = 30 * 60 * 1000;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function on(type, selector, handle) {
  const listen = (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  };
  document.addEventListener(type, listen, true);
}

async function fetchPage(address, options) {
  const response = await fetch(address, options);
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

// A part whose `data-live` has a value is replaced only when that changes, so that it keeps what is typed or unfolded.
function replaceLiveParts(page) {
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || part.querySelector("[aria-busy]")) continue;
    const key = part.dataset.live;
    if (key ? key !== fresh.dataset.live : !part.contains(document.activeElement)) part.replaceWith(fresh);
  }
}

// Signing in again without leaving the page, so that nothing typed is lost

const csrfOf = (page) => page?.querySelector("[name=csrf]")?.value;

// Resolves to the new session's CSRF token, or to nothing if the dialog is closed.
function askToSignIn(form) {
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: "Sign in again" });
  const title = Object.assign(document.createElement("h2"), { textContent: "Your session has ended" });
  form.prepend(title, Object.assign(document.createElement("p"), { textContent: "Sign in to go on where you were." }));
  form.removeAttribute("method");
  form.removeAttribute("class");
  const cancel = Object.assign(document.createElement("button"), { type: "button", className: "button" });
  cancel.append("Cancel");
  cancel.dataset.close = "";
  form.querySelector(".actions").prepend(cancel);
  form.querySelector(".wide").classList.remove("wide");
  dialog.append(form);
  document.body.append(dialog);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    form.querySelector(".problem")?.remove();
    const body = new URLSearchParams(new FormData(form));
    const { page } = await fetchPage("/login", { method: "POST", body }).catch(() => ({}));
    if (csrfOf(page)) dialog.close(csrfOf(page));
    else showFormError(form, event.submitter, page?.getElementById("problem"));
  });
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

// Another tab may have signed in already.
async function renewSession() {
  const { page } = await fetchPage("/");
  const csrf = csrfOf(page) ?? (await askToSignIn(page.querySelector("form")));
  for (const input of csrf ? all("[name=csrf]") : []) input.value = csrf;
  return csrf;
}

// A form of an ended session is refused before it has any effect, so it can be sent again.
async function load(address, options) {
  const [result, sent] = [await fetchPage(address, options), options?.body?.get("csrf")];
  if (![401, 403].includes(result.response.status) || !sent) return result;
  const csrf = await renewSession();
  if (!csrf || csrf === sent) return result;
  options.body.set("csrf", csrf);
  return fetchPage(address, options);
}

// Forms

function showFormError(form, button, message) {
  const note = Object.assign(document.createElement("div"), { className: "note bad problem", role: "alert" });
  note.append(message ?? "The gateway did not respond. Check whether this took effect before you try again.");
  (button?.closest(".actions") ?? form.lastElementChild).before(note);
  note.scrollIntoView({ block: "nearest" });
}

on("submit", "form[method=post]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(".problem")?.remove();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  // Browsers allow a popup only in direct response to a click, so it opens before its URL is known.
  const popup = "popup" in form.dataset ? openPopup() : null;
  // Consent to a live test run covers only one run.
  for (const box of all("[data-consent]", form)) box.checked = false;
  const signal = abortOnClose(form.closest(".tile dialog"));
  const { response, page } = await load(form.action, { method: "POST", body, signal }).catch(() => ({}));
  if (response?.ok && form.closest("#inbox") && page.querySelector("#inbox, .approval")) {
    form.ariaBusy = null;
    const card = form.closest(".approval");
    return markSettled(card, page.getElementById(`${card.id}-outcome`) ?? page.querySelector(".toast")).focus();
  }
  if (response?.ok && response.redirected) {
    leaving = true;
    return location.assign(response.url);
  }
  form.ariaBusy = null;
  if (signal?.aborted) {
    popup?.close();
    form.reset();
    // The gateway may have finished just before it was told.
    await refreshTile(form.closest(".tile"));
  } else if (signal && response?.status === 409) {
    popup?.close();
    await askAgain(form, page.getElementById("problem"));
  } else if (!response?.ok) {
    popup?.close();
    showFormError(form, event.submitter, page?.getElementById("problem"));
  } else if ("leave" in form.dataset) {
    location.assign(page.getElementById("hosted").href);
  } else if ("popup" in form.dataset) {
    form.closest("dialog").close();
    await connect(form.closest(".tile"), popup, page.getElementById("hosted").href);
  } else {
    const fresh = page.getElementById(form.dataset.swap);
    document.getElementById(fresh.id).replaceWith(fresh);
    (fresh.querySelector("[autofocus]") ?? fresh).focus();
  }
});

// Ignore the second click of a double click, which could hit the next approval or suggestion.
on("click", "[name=decision], [name=reviewed]", (_, event) => event.detail > 1 && event.preventDefault());
on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("focus", "[data-select]", (input) => input.select());

// Connecting through a hosted page

const attempts = new WeakMap();

// Only an opener can close a popup, but a popup can navigate a top-level opener. So a hidden frame opens it.
function openPopup() {
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { hidden: true }));
  return frame.contentWindow.open("", "_blank", "popup,width=520,height=720");
}

// The gateway stores no key for a request that has been dropped.
function abortOnClose(dialog) {
  if (!dialog) return;
  const controller = new AbortController();
  dialog.addEventListener("close", () => controller.abort(), { once: true });
  return controller.signal;
}

// Returns the tile that takes the place of `tile`, if its account or its terms have changed.
async function refreshTile(tile) {
  const { response, page } = await load(location.href).catch(() => ({}));
  if (response?.status === 403) return location.reload();
  const fresh = page?.getElementById(tile.id);
  if (!fresh || (fresh.dataset.state === tile.dataset.state && fresh.dataset.terms === tile.dataset.terms)) return;
  tile.replaceWith(fresh);
  fresh.focus();
  replaceLiveParts(page);
  return fresh;
}

async function askAgain(form, problem) {
  const fresh = await refreshTile(form.closest(".tile"));
  const again = all("form", fresh ?? form.parentElement).find((each) => each.action === form.action);
  if (!again) return;
  for (const field of all("[name^='field.']", again)) field.value = form.elements[field.name]?.value ?? "";
  if (fresh) again.closest("dialog").showModal();
  again.closest("details")?.setAttribute("open", "");
  showFormError(again, again.querySelector(".actions > :last-child"), problem);
}

async function connect(tile, popup, link) {
  const show = (phase) => {
    for (const note of all("[data-phase]", tile)) note.hidden = note.dataset.phase !== phase;
  };
  for (const anchor of all("[data-phase] a", tile)) anchor.href = link;
  if (popup && !popup.closed) popup.location = link;
  attempts.set(tile, link);
  // A provider's page can detach from its opener and then appear closed, so polling continues either way.
  for (const began = Date.now(); attempts.get(tile) === link && Date.now() - began < CONNECT_TIMEOUT_MS; ) {
    show(popup ? (popup.closed ? "closed" : "open") : "blocked");
    await sleep(CONNECT_POLL_MS + (Date.now() - began) / 100);
    const fresh = await refreshTile(tile);
    if (!fresh) continue;
    fresh.querySelector("[data-phase=changed]").hidden = fresh.dataset.state !== tile.dataset.state;
    return popup?.close();
  }
}

// The grant editor

const editor = document.querySelector("[data-editor]");
let isEdited = false;
let previews = 0;
let leaving = false;

function countChecked() {
  for (const label of all("[data-ticked]")) {
    const boxes = all("[name=tool]", label.closest("section"));
    label.textContent = `${boxes.filter((box) => box.checked).length} of ${boxes.length}`;
  }
}

function noteEdit() {
  const status = editor.querySelector("[data-unsaved]");
  status.textContent = status.dataset.unsaved;
  isEdited = true;
  Object.assign(document.getElementById("review"), { hidden: true }).replaceChildren();
  countChecked();
  showPreview();
}

// The gateway works out what the unsaved form would allow. Only the answer to the last edit is shown.
async function showPreview() {
  const number = ++previews;
  await sleep(PREVIEW_DELAY_MS);
  if (number !== previews) return;
  const body = new URLSearchParams(new FormData(editor));
  const { response, page } = await fetchPage(`${editor.action}/preview`, { method: "POST", body }).catch(() => ({}));
  if (number !== previews) return;
  for (const part of all("[data-follows]")) part.replaceChildren(...(page?.getElementById(part.id)?.childNodes ?? []));
  if (response?.ok) return;
  const note = Object.assign(document.createElement("div"), { className: "note warn" });
  note.append(page?.getElementById("problem") ?? "The gateway did not say what this would allow.");
  document.getElementById("allowed").append(note);
}

// An operation's own limits replace the grant's, so they begin as a copy of those now in the form.
function copyGrantLimits(box) {
  const [limits, tool] = [box.closest(".account").querySelector(".limits"), box.closest("[data-load]").dataset.load];
  for (const row of all(".limit", limits)) row.remove();
  for (const row of all("#grant-limits .limit")) {
    const copy = row.cloneNode(true);
    for (const field of all("[name]", copy)) field.name += tool;
    copy.querySelector("[list]").setAttribute("list", `arguments${tool}`);
    limits.querySelector("template").before(copy);
  }
}

on("input", "[data-editor] [name]", (field) => {
  const [every, declared] = [editor.querySelector(".every input"), all("[data-items] [name=tool]")];
  if (field === every && every.checked) for (const box of declared) box.checked = true;
  if (declared.includes(field) && !field.checked) every.checked = false;
  if ("inherits" in field.dataset && field.checked) copyGrantLimits(field);
  noteEdit();
});
on("click", "[data-remove]", (button) => {
  button.closest(".limits").querySelector("[data-add]").focus();
  button.closest(".limit").remove();
  noteEdit();
});
on("click", "[data-add]", (button) => {
  const row = button.previousElementSibling.content.firstElementChild.cloneNode(true);
  button.previousElementSibling.before(row);
  row.querySelector("input").focus();
});
// A form reset cannot undo added or removed limit rows, so reload the page.
on("reset", "[data-editor]", () => {
  leaving = true;
  location.reload();
});
addEventListener("beforeunload", (event) => isEdited && !leaving && event.preventDefault());

on("toggle", "details[data-load]", async (details) => {
  if (!details.open || details.ariaBusy || details.querySelector(".account")) return;
  details.ariaBusy = "true";
  const address = `${editor.action}/tools/${details.dataset.load}?connector=${editor.elements.connector.value}`;
  const loadPanel = async () => {
    const result = await load(address);
    return result.response.redirected && (await renewSession()) ? load(address) : result;
  };
  const { page } = await loadPanel().catch(() => ({}));
  const account = page?.querySelector(".account") ?? "This could not be loaded. Close it, and open it again.";
  details.replaceChildren(details.firstElementChild, account);
  if (isEdited) {
    details.querySelector("[data-follows]")?.replaceChildren();
    showPreview();
  }
  details.ariaBusy = null;
});

on("input", "[data-filter]", (input) => {
  const words = input.value.toLowerCase().split(/\s+/);
  for (const item of all("[data-items] > li", input.closest("[data-filtered]"))) {
    const text = item.firstElementChild.textContent.toLowerCase();
    item.hidden = !words.every((word) => text.includes(word));
  }
});
on("keydown", "[data-filter]", (_, event) => event.key === "Enter" && event.preventDefault());

// The inbox

// Cards are never moved or taken away, so that a tap cannot land on another request's button.
function markSettled(card, outcome) {
  const note = card.querySelector(".gone");
  card.classList.add("settled");
  // Until its outcome is final, the card asks for it with each refresh.
  card.toggleAttribute("data-unfinished", outcome?.hasAttribute("data-unfinished") ?? false);
  if (outcome && outcome.textContent !== note.textContent) note.replaceChildren(...outcome.childNodes);
  return Object.assign(note, { hidden: false });
}

async function refreshApprovals(follower) {
  const address = new URL(follower.dataset.follow || location.href, location.href);
  const cards = all("#inbox > .approval[data-unfinished]");
  for (const card of cards) address.searchParams.append("shown", card.id);
  const { response, page } = await load(address);
  // The link or the session has ended, or the approval was erased.
  if (response.redirected || [403, 404].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(`status ${response.status}`);
  for (const card of cards.filter((card) => card.matches("[data-unfinished]:not(:has([aria-busy]))"))) {
    const outcome = page.getElementById(`${card.id}-outcome`);
    if (outcome || !page.getElementById(card.id)) markSettled(card, outcome);
  }
  follower.append(...all("#inbox > .approval", page).filter((card) => !document.getElementById(card.id)));
  replaceLiveParts(page);
}

let refreshed = { at: 0 };

// An approval link opens no page but its own, so it has no `count`, and its page is loaded each time.
async function pollStatus(count) {
  const follower = document.querySelector("[data-follow]");
  if (!count) return refreshApprovals(follower);
  const response = await fetch("/pulse");
  const inbox = document.getElementById("inbox");
  // A redirect means that the session has ended. Reload, so that a stale inbox is not mistaken for an empty one.
  if (response.redirected) return follower && !follower.dataset.follow && location.reload();
  const { version, pending } = await response.json();
  Object.assign(count, { textContent: pending, hidden: pending === 0 });
  if (inbox) document.title = document.title.replace(/^(\(\d+\) )?/, pending ? `(${pending}) ` : "");
  if (follower && (version !== refreshed.version || Date.now() - refreshed.at > MAX_STALE_MS)) {
    await refreshApprovals(follower);
    refreshed = { version, at: Date.now() };
  }
}

// Times

// The browser's clock may be wrong, so times are told by the gateway's.
const clockOffset = Date.parse(document.body.dataset.now) - (Date.now() - performance.now());

// The same words as `relative_time` in text.rs.
function relativeTime(time) {
  const seconds = Math.trunc((Date.parse(time) - Date.now() - clockOffset) / 1000);
  const size = Math.abs(seconds);
  if (size < 60) return seconds > 0 ? "in under a minute" : "just now";
  const [length, unit] = size < 3600 ? [60, "min"] : size < 172_800 ? [3600, "h"] : [86_400, "days"];
  const amount = `${Math.floor(size / length)} ${unit}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

setInterval(() => {
  for (const time of all("time[data-relative]")) {
    const text = relativeTime(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}, STATUS_POLL_MS);

// On load

countChecked();
for (const time of all("time[data-local]")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
}
// A typed time is read in the zone that times are shown in.
for (const input of all("input[name=zone]")) input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
const here = new URL(location.href);
if (here.searchParams.has("done")) {
  here.searchParams.delete("done");
  history.replaceState(null, "", here);
}
// The back-forward cache would restore a submitted form in its busy state.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// While an inbox says that it is open, gateways ask about hosts that are not allowed.
const following = document.getElementById("following");
(async () => {
  while (following) {
    const body = new URLSearchParams(new FormData(following));
    await fetch(following.action, { method: "POST", body }).catch(() => {});
    await sleep(STATUS_POLL_MS);
  }
})();

const count = document.getElementById("pending");
(async () => {
  while (count || document.querySelector("[data-follow]")) {
    await sleep(STATUS_POLL_MS);
    const isOffline = await pollStatus(count).then(
      () => false,
      () => true,
    );
    document.getElementById("offline")?.toggleAttribute("hidden", !isOffline);
  }
})();
