// Opens each case as it arrives, and lets the next one in only when the server has confirmed the last.

import { Answer } from "./answer.js";
import { Draft } from "./draft.js";
import { handleKey } from "./keys.js";
import { showPanels } from "./panels.js";
import { Presence } from "./presence.js";
import { trouble } from "./trouble.js";

const RETRY_MS = 3000;
const workbench = document.querySelector("#workbench");
let answer, draft, presence, retry, listeners;

htmx.config.timeout = 20000;
// Two cases share their ids, and htmx would carry one's classes over to the other.
htmx.config.attributesToSettle = [];

const followScroll = () => answer?.followScroll();
const layout = new ResizeObserver(followScroll);
addEventListener("scroll", followScroll);
addEventListener("resize", followScroll);

function openCase() {
  listeners = new AbortController();
  answer = draft = presence = null;
  // A reload, or a sign-in, then comes back to this case.
  history.replaceState(null, "", workbench.querySelector("main").dataset.url);
  const form = workbench.querySelector("#answer");
  if (!form) return;
  htmx.process(workbench);
  answer = new Answer(form);
  if (form.dataset.draftUrl) {
    draft = new Draft(answer, listeners.signal);
    presence = new Presence(draft, listeners.signal);
  }
  showPanels();
  if (answer.isError && draft) answer.steps[answer.cursor].scrollIntoView({ block: "nearest" });
  layout.disconnect();
  layout.observe(form);
  workbench.querySelector("#case").dataset.ready = "";
}

function closeCase() {
  listeners.abort();
  draft.discard();
}

function tryAgain(form) {
  trouble.unconfirmed();
  clearTimeout(retry);
  retry = setTimeout(() => form.requestSubmit(), RETRY_MS);
}

function handleReply({ detail }) {
  const { xhr, target, requestConfig } = detail;
  const signedOut = xhr.status === 403 || new URL(xhr.responseURL).pathname !== requestConfig.path;
  detail.shouldSwap = xhr.status === 200 && !signedOut;
  detail.isError = false;
  if (signedOut) trouble.signedOut();
  if (target !== workbench) return;

  workbench.querySelector("dialog[open]")?.close();
  if (detail.shouldSwap) {
    closeCase();
    // After the swap, this would lay the new case out once more.
    scrollTo(0, 0);
    // htmx would send two events from each of the formulas' thousands of elements as it removed them.
    for (const prose of workbench.querySelectorAll(".prose")) prose.remove();
  } else if (xhr.status === 422) trouble.refused(xhr.responseText);
  else if (xhr.status === 409) trouble.lost(xhr.responseText);
  else if (xhr.status >= 500) tryAgain(requestConfig.elt);
  else if (!signedOut) trouble.lost("This case is no longer open to you.");
}

// Captured, so that it runs before htmx reads the form.
workbench.addEventListener("submit", (event) => {
  clearTimeout(retry);
  presence?.tick();
  const fault = event.target === answer.form && answer.fault();
  if (!fault) return;
  event.preventDefault();
  event.stopPropagation();
  trouble.refused(fault);
  if (answer.isError) answer.edit();
}, { capture: true });

workbench.addEventListener("input", () => {
  clearTimeout(retry);
  trouble.edited();
});

workbench.addEventListener("htmx:beforeSwap", handleReply);
for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  workbench.addEventListener(failure, ({ detail }) => {
    if (detail.target !== workbench) return trouble.offline();
    workbench.querySelector("dialog[open]")?.close();
    tryAgain(detail.elt);
  });
}

workbench.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== workbench) return;
  openCase();
  document.querySelector("#announcer").textContent = answer ? `A case with ${answer.steps.length} steps.` : "No case is waiting.";
});

document.addEventListener("click", ({ target, detail: clicks }) => {
  // After a mouse click, Enter must submit and the arrows must scroll, not work the same control again.
  if (clicks) target.closest("#workbench :is(button.quiet, .mark input)")?.blur();
  if (target.closest("[data-discards]")) closeCase();
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

document.addEventListener("keydown", (event) => {
  // While an answer is on its way, a key would change a case that is about to go.
  if (workbench.querySelector("form.htmx-request") && !event.ctrlKey && !event.metaKey) event.preventDefault();
  else handleKey(event, answer);
});

openCase();
