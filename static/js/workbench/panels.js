// The reference, guidelines and chain of thought, and the source view. Each stays as it was left.

const tabs = () => [...document.querySelectorAll(".panel-tabs button")];
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));

// On a tablet the problem lies over the steps, which must scroll clear of it.
const contextHeight = new ResizeObserver(([{ target }]) => {
  // On what outlives a case, since a new value restyles every formula.
  target.closest("#workbench")?.style.setProperty("--context-height", `${target.offsetHeight}px`);
});

export function showPanels() {
  const open = localStorage.panel ?? (matchMedia("(width < 60rem)").matches ? "" : "reference");
  for (const tab of tabs()) {
    const panel = panelOf(tab);
    panel.hidden = panel.id !== open;
    tab.setAttribute("aria-expanded", !panel.hidden);
    if (!panel.hidden && !panel.querySelector(".prose")) htmx.trigger(panel, "opened");
  }
  const guidelines = document.querySelector("#guidelines");
  const read = `guidelines:${guidelines.dataset.project}`;
  if (!guidelines.hidden || !localStorage[read]) localStorage[read] = guidelines.dataset.version;
  document.querySelector(".panel-tabs .badge").hidden = localStorage[read] === guidelines.dataset.version;

  const showingSource = document.body.classList.contains("showing-source");
  document.querySelector("[data-toggles-source]").setAttribute("aria-pressed", showingSource);
  contextHeight.disconnect();
  contextHeight.observe(document.querySelector(".context"));
}

export function scrollPanel(direction) {
  const boxes = [document.querySelector(".panel:not([hidden])"), document.querySelector(".statement")];
  const box = boxes.find((candidate) => candidate && candidate.scrollHeight > candidate.clientHeight);
  box?.scrollBy({ top: direction * box.clientHeight * 0.8 });
}

document.addEventListener("click", ({ target }) => {
  const tab = target.closest(".panel-tabs button");
  if (tab) localStorage.panel = panelOf(tab).hidden ? panelOf(tab).id : "";
  else if (target.closest("[data-toggles-source]")) document.body.classList.toggle("showing-source");
  else return;
  showPanels();
});
