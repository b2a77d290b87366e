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

/** @param {ParentNode} root */
const openDetails = (root) => all(root, "details[id][open]").map((details) => details.id);

/** @param {string[]} ids */
const reopen = (ids) => ids.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));

/** Fills in a part that is too slow to wait for. Until then, and if that fails, it has a link. @param {HTMLElement} part */
async function load(part) {
  part.classList.add("loading");
  try {
    const content = (await pageOf(await fetch(part.dataset.load ?? ""))).getElementById("content");
    if (!content) return;
    const opened = openDetails(part);
    content.removeAttribute("id");
    part.replaceChildren(content);
    reopen(opened);
  } catch {
    // The link stays.
  } finally {
    part.classList.remove("loading");
  }
}

/** Names a field, a button or a link in a way that outlasts its replacement. @param {Element} element */
function keyOf(element) {
  const value = element.tagName === "BUTTON" ? element.getAttribute("value") : "";
  return element.id || element.getAttribute("href") || `${element.getAttribute("name")} ${value}`;
}

/** @param {ParentNode} root */
const reasonIn = (root) => /** @type {HTMLInputElement | null} */ (root.querySelector("input[name=reason]"));

/** Replaces a part, and keeps what its reader has typed, opened and focused. @param {HTMLElement} part @param {HTMLElement} fresh */
function replace(part, fresh) {
  const [typed, field] = [reasonIn(part), reasonIn(fresh)];
  const opened = openDetails(part);
  const focused = part.contains(document.activeElement) && document.activeElement && keyOf(document.activeElement);
  const label = typed?.closest("label");
  part.replaceWith(fresh);
  if (typed && field) field.value = typed.value;
  else if (typed?.value && label) fresh.append(label); // someone else has answered, and the form has gone
  reopen(opened);
  all(fresh, "a, button, input").find((element) => keyOf(element) === focused)?.focus({ preventScroll: true });
  all(fresh, "[data-load]").forEach(load);
}

/** The page's own address, without the draft whose refusal it has shown. */
function ownAddress() {
  const address = new URL(location.href);
  address.searchParams.delete("draft");
  return address;
}

/** Loads the page anew, by way of a form if that keeps a reason. @param {string | URL} address */
function leaveFor(address) {
  const reason = reasonIn(document)?.value;
  if (!reason) return location.assign(address);
  const form = Object.assign(document.createElement("form"), { method: "post", action: address, hidden: true });
  for (const [name, value] of Object.entries({ action: "keep", reason })) {
    form.append(Object.assign(document.createElement("input"), { name, value }));
  }
  document.body.appendChild(form).submit();
}

/** @param {string} message */
function showTrouble(message) {
  byId("connection").hidden = message === "";
  if (byId("connection").textContent !== message) byId("connection").textContent = message;
}

async function refresh() {
  const shown = document.getElementById("decide")?.dataset.shown ?? "";
  const response = await fetch(ownAddress(), { headers: { "If-None-Match": version, "Belay-Shown": shown } });
  if (response.status === 304) return showTrouble("");
  const page = await pageOf(response);
  if (!page.querySelector("[data-poll]")) {
    const why = page.querySelector("h1")?.textContent ?? "The link has expired";
    return showTrouble(`${why}. What you see may be out of date.`);
  }
  if (page.body.dataset.kind !== document.body.dataset.kind) return leaveFor(ownAddress()); // as after an uninstall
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

addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest(".changed a");
  if (!(link instanceof HTMLAnchorElement)) return;
  event.preventDefault();
  leaveFor(link.href);
});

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
for (const page of all(document, "[data-poll]")) poll(Number(page.dataset.poll));
