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
  document.addEventListener("htmx:afterRequest", ({ detail: { xhr, successful, failed } }) => {
    if (successful) reportTrouble("");
    else if (failed) reportTrouble(`That did not work: the server answered ${xhr.status}.`);
  });
  document.addEventListener("htmx:sendError", () => reportTrouble("The server is out of reach."));
}
