"use strict";
const POLL_MS = 2000;
const ANSWER_TIMEOUT_MS = 5000;
const HISTORY_MS = 30000;
const UNITS = [[172800, 86400, "day"], [7200, 3600, "hour"], [60, 60, "minute"], [0, 1, "second"]];

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const filter = document.querySelector("input");

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function showAges(root = document) {
  for (const time of all("time", root)) {
    const ahead = (Date.parse(time.dateTime) - Date.now()) / 1000;
    const [, length, unit] = UNITS.find(([least]) => Math.abs(ahead) >= least) ?? UNITS.at(-1);
    const span = count(Math.floor(Math.abs(ahead) / length), unit);
    setText(time, ahead > 1 ? `in ${span}` : `${span} ago`);
  }
}

// The filter lives in the address, so that Back, a reload and a copied link all keep it.
function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = new Set();
  for (const release of all(".release")) {
    const text = () => all(":scope > :not(.aside)", release).map((part) => part.textContent);
    const content = words.length ? text().join(" ").toLowerCase() : "";
    if (words.every((word) => content.includes(word))) matching.add(release.id);
    release.toggleAttribute("hidden", !matching.has(release.id));
  }
  for (const link of all("nav a")) link.toggleAttribute("hidden", !matching.has(link.dataset.key));
  const verb = matching.size === 1 ? "matches" : "match";
  const summary = words.length ? `${count(matching.size, "release")} ${verb}` : "";
  setText(document.querySelector("output"), summary);
}

function saveFilter() {
  const address = new URL(location);
  address.search = filter.value ? new URLSearchParams({ q: filter.value }) : "";
  history.replaceState(null, "", address);
  applyFilter();
}

function followAddress() {
  filter.value = new URLSearchParams(location.search).get("q") ?? "";
  applyFilter();
  document.querySelector(".release:target")?.setAttribute("open", "");
}

async function copy(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

// A node's children by what makes each the same one in the next version of the page.
function keyed(parent) {
  const seen = new Map();
  return new Map([...parent.childNodes].map((node) => {
    const name = node.id || node.dataset?.key || `${node.nodeName} ${node.classList?.[0]}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return [`${name} ${seen.get(name)}`, node];
  }));
}

// `open` and `hidden` are the reader's. A release opens when it comes to need attention.
function patchAttributes(old, fresh) {
  if (fresh.open && old.className !== fresh.className) old.open = true;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "hidden" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// Touches only what differs, so that the scroll position, the selection and the focus stay.
function patchChildren(old, fresh) {
  const [present, wanted] = [keyed(old), keyed(fresh)];
  for (const [key, node] of present) {
    // The releases are sorted by their class, so one that has another is taken out and put back.
    const hasMoved = node.matches?.(".release, nav a") && node.className !== wanted.get(key)?.className;
    if (!wanted.has(key) || hasMoved) node.remove();
  }
  let cursor = old.firstChild;
  for (const [key, next] of wanted) {
    const node = present.get(key) ?? next;
    if (node instanceof Element && node.parentNode === old) {
      while (cursor !== node) {
        cursor = cursor.nextSibling;
        cursor.previousSibling.remove();
      }
    }
    if (node === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(node, cursor);
    if (node === next) continue;
    if (node instanceof Element) {
      patchAttributes(node, next);
      if (!node.matches("output, button, .timeline")) patchChildren(node, next);
    } else if (node.data !== next.data) {
      node.data = next.data;
    }
  }
}

function ask(path, headers) {
  return fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
}

async function loadHistory(section) {
  const query = new URLSearchParams({ release: section.closest(".release").id });
  const html = await ask(`history?${query}`).then((answer) => answer.ok && answer.text()).catch(() => null);
  const fresh = parse(html || "<p class='toned bad'>The history cannot be read now.</p>").body;
  showAges(fresh);
  patchChildren(section.querySelector(".timeline"), fresh);
}

function show(page) {
  const focused = document.activeElement;
  const versions = new Map(all(".history[open]").map((one) => [one, one.dataset.version]));
  showAges(page);
  document.title = page.title;
  patchAttributes(document.body, page.body);
  patchChildren(document.body, page.body);
  applyFilter();
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
  for (const [section, version] of versions) {
    if (section.isConnected && section.dataset.version !== version) loadHistory(section);
  }
}

function showLost(lastAnswer) {
  if (document.body.className === "lost") return;
  const headline = document.querySelector("h1");
  const time = Object.assign(document.createElement("time"), { dateTime: lastAnswer.toISOString() });
  document.body.className = "lost";
  // No version is current any more, so the next answer is a whole page.
  document.body.dataset.version = "";
  document.title = "Unknown: helm-drift does not answer";
  headline.className = "toned bad";
  headline.replaceChildren("Unknown: helm-drift does not answer. What follows was true ", time, ".");
  for (const number of all(".tiles b")) Object.assign(number, { className: "soft", textContent: "?" });
  showAges();
}

async function poll(lastAnswer) {
  try {
    const answer = await ask(location.pathname, { "If-None-Match": `"${document.body.dataset.version}"` });
    if (answer.status !== 304) {
      const page = parse(await answer.text());
      if (!answer.ok || !page.body.dataset.version) throw new Error("a proxy has answered");
      show(page);
    }
    lastAnswer = new Date();
  } catch {
    showLost(lastAnswer);
  }
  setTimeout(poll, POLL_MS, lastAnswer);
}

document.documentElement.classList.add("scripted");
document.addEventListener("click", ({ target }) => {
  if (target.matches(".command button")) copy(target);
  const release = target.matches("a[data-key]") && document.getElementById(target.dataset.key);
  if (!release) return;
  release.open = true;
  if (release.hidden) {
    filter.value = "";
    saveFilter();
  }
});
showAges();
setInterval(showAges, 1000);
if (filter) {
  filter.addEventListener("input", saveFilter);
  for (const event of ["pageshow", "popstate", "hashchange"]) addEventListener(event, followAddress);
}
if (document.body.dataset.version) {
  const onToggle = ({ target }) => target.matches(".history[open]") && loadHistory(target);
  document.addEventListener("toggle", onToggle, true);
  setInterval(() => all(".history[open]").forEach(loadHistory), HISTORY_MS);
  setTimeout(poll, POLL_MS, new Date());
}
