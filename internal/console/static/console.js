// @ts-check
// Keeps a page up to date. The server renders everything: this asks for the same page again, and replaces the parts
// that have changed.

/** What the server last sent for each live part, by its ID. The page itself differs where a reader has touched it. */
const lastSent = /** @type {Map<string, string>} */ (new Map());
const parser = new DOMParser();
let version = "";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {ParentNode} root @param {string} selector */
const all = (root, selector) => [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(selector))];

/** @param {Response} response */
const pageOf = async (response) => parser.parseFromString(await response.text(), "text/html");

/** Fills in a part that is too slow to wait for. @param {HTMLElement} part */
async function load(part) {
  const link = [...part.childNodes];
  const note = Object.assign(document.createElement("p"), { className: "empty loading", textContent: "Loading…" });
  part.replaceChildren(note);
  try {
    const content = (await pageOf(await fetch(part.dataset.load ?? ""))).getElementById("content");
    content?.removeAttribute("id");
    part.replaceChildren(...(content ? [content] : link));
  } catch {
    part.replaceChildren(...link);
  }
}

/** Names a text field or a link in a way that outlasts its replacement. @param {Element} element */
function keyOf(element) {
  const cause = element.closest("form")?.querySelector("[name=cause]")?.getAttribute("value") ?? "";
  return element.id || element.getAttribute("href") || cause + element.getAttribute("name");
}

/** Replaces a part, and keeps what its reader has typed, opened and focused. @param {HTMLElement} part @param {HTMLElement} fresh */
function replace(part, fresh) {
  const fields = (/** @type {HTMLElement} */ root) => /** @type {HTMLInputElement[]} */ (all(root, "[name=reason]"));
  const typed = new Map(fields(part).map((field) => [keyOf(field), field.value]));
  const opened = all(part, "details[id][open]").map((details) => details.id);
  const focused = part.contains(document.activeElement) && document.activeElement && keyOf(document.activeElement);
  part.replaceWith(fresh);
  for (const field of fields(fresh)) field.value = typed.get(keyOf(field)) ?? "";
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  all(fresh, "a, button, input").find((element) => keyOf(element) === focused)?.focus({ preventScroll: true });
  all(fresh, "[data-load]").forEach(load);
}

/** @param {string} message */
function showTrouble(message) {
  byId("connection").hidden = message === "";
  if (byId("connection").textContent !== message) byId("connection").textContent = message;
}

async function refresh() {
  const shown = document.getElementById("decide")?.dataset.shown ?? "";
  const response = await fetch(location.href, { headers: { "If-None-Match": version, "Belay-Shown": shown } });
  if (response.status === 304) return showTrouble("");
  const page = await pageOf(response);
  if (!response.ok) {
    const why = page.querySelector("h1")?.textContent ?? "The link has expired";
    return showTrouble(`${why}. What you see may be out of date.`);
  }
  showTrouble("");
  version = response.headers.get("ETag") ?? "";
  if (document.title !== page.title) byId("announcer").textContent = document.title = page.title;
  for (const fresh of all(page, "[data-live]")) {
    if (lastSent.get(fresh.id) === fresh.outerHTML) continue;
    lastSent.set(fresh.id, fresh.outerHTML);
    replace(byId(fresh.id), fresh);
  }
}

/** @param {number} seconds */
async function poll(seconds) {
  for (let pause = 0.7; ; pause = seconds) { // the first look is soon, since a decision may just have been made
    await new Promise((wake) => setTimeout(wake, pause * 1000));
    if (document.hidden || document.body.ariaBusy) continue;
    await refresh().catch(() => showTrouble("The console does not answer. What you see may be out of date."));
  }
}

// A decision can take some seconds, and must not be sent twice.
addEventListener("submit", (event) => {
  if (document.body.ariaBusy) return event.preventDefault();
  document.body.ariaBusy = "true";
  event.submitter?.classList.add("loading");
});
addEventListener("pageshow", () => {
  document.body.ariaBusy = null;
  for (const button of all(document, "button.loading")) button.classList.remove("loading");
});

for (const part of all(document, "[data-live]")) lastSent.set(part.id, part.outerHTML);
all(document, "[data-load]").forEach(load);
for (const page of all(document, "[data-poll]")) {
  history.replaceState(null, ""); // after a refusal, a reload must not send the decision again
  poll(Number(page.dataset.poll));
}
