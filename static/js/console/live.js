// Keeps each [data-live] part of a page up to date. It is morphed, not replaced, so that focus, scroll,
// typed text and opened details stay as the reader left them.
import { reportTrouble } from "./trouble.js";
import { loadVendored } from "./vendor.js";

await loadVendored("idiomorph/idiomorph.min.js");

const READERS_OWN = new Set(["open", "tabindex", "checked", "selected"]);
const watched = new WeakSet();

export function watchAll() {
  for (const part of document.querySelectorAll("[data-live]")) {
    if (!watched.has(part)) watch(part);
  }
}

async function watch(part) {
  watched.add(part);
  let due = part.ariaBusy === "true";
  while (part.isConnected && part.dataset.live) {
    if (!due) await new Promise((resume) => setTimeout(resume, 1000 * part.dataset.live));
    due = false;
    if (document.hidden || isSelecting(part)) continue;
    try {
      await refresh(part);
      reportTrouble("");
    } catch (error) {
      const cause = error instanceof TypeError ? "The server is out of reach" : error.message;
      reportTrouble(`${cause}, so this page may be out of date. It keeps trying.`);
    }
  }
  watched.delete(part);
}

function isSelecting(part) {
  const selection = getSelection();
  return !selection.isCollapsed && part.contains(selection.anchorNode);
}

async function refresh(part) {
  const response = await fetch(part.dataset.src ?? location.href, { headers: { "X-Live": "true" } });
  if (!response.ok) throw new Error(`The server answered ${response.status}`);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(part.id);
  if (!fresh) throw new Error(response.redirected ? "You are signed out" : "This part has gone");
  morph(part, fresh);
  if (part.hasAttribute("data-outdates-page")) await refresh(document.getElementById("main"));
}

// An inner live part has its own source, and a formula that is set would only be set again.
function isLeftAlone(node, next) {
  if (node.matches?.(".math")) return node.dataset.tex === next.dataset.tex;
  return node.matches?.("[data-live][data-src], textarea");
}

function isReadersOwn(name, node) {
  if (name === "value") return node.matches("input");
  if (name === "aria-busy") return node.matches("button");
  return READERS_OWN.has(name);
}

function morph(part, fresh) {
  const followed = [...part.querySelectorAll(".log")].filter(
    (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8,
  );
  Idiomorph.morph(part, fresh, {
    callbacks: {
      beforeNodeMorphed: (node, next) => node === part || !isLeftAlone(node, next),
      beforeAttributeUpdated: (name, node) => !isReadersOwn(name, node),
    },
  });
  for (const log of followed) log.scrollTop = log.scrollHeight;
  htmx.process(part);
  document.dispatchEvent(new CustomEvent("htmx:afterSwap", { detail: { target: part, elt: part } }));
}
