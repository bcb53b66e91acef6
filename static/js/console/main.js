// Loads the chart library and the live updater only where a page needs them.
import { reportTrouble } from "./trouble.js";

function loadWhatIsNeeded() {
  const lacking = () => reportTrouble("A part of this page did not load. Reload it.");
  if (document.querySelector("drawn-chart")) import("./charts.js").catch(lacking);
  if (document.querySelector("[data-live]")) import("./live.js").then((live) => live.watchAll(), lacking);
}

loadWhatIsNeeded();
document.addEventListener("htmx:afterSwap", loadWhatIsNeeded);

// The workbench has no shell, and words its own troubles.
if (document.querySelector(".shell")) {
  // Once a session has ended, the answer is the whole sign-in page, which must not land inside this one.
  const isSignIn = (xhr) => xhr.responseURL.startsWith(`${location.origin}/sign-in/`);
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (isSignIn(detail.xhr)) detail.shouldSwap = false;
  });
  document.addEventListener("htmx:afterRequest", ({ detail: { xhr, successful, failed } }) => {
    if (isSignIn(xhr)) reportTrouble("You are signed out. Reload the page to sign in.");
    else if (successful) reportTrouble("");
    else if (failed) reportTrouble(`That did not work: the server answered ${xhr.status}.`);
  });
  document.addEventListener("htmx:sendError", () => reportTrouble("The server is out of reach."));

  // A button shows that it is at work, and a double click launches one round. A download never ends its page.
  document.addEventListener("submit", ({ target, submitter, defaultPrevented }) => {
    if (submitter && !defaultPrevented && target.matches("[method=post]:not([data-download])")) {
      submitter.ariaBusy = "true";
    }
  });
  addEventListener("pageshow", () => {
    for (const button of document.querySelectorAll("button[aria-busy]")) button.ariaBusy = null;
  });
}
