// Runs before the first paint, so that a chosen theme never flashes the other one.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-switch-theme]")) return;
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen;
  // Choosing the system's own theme goes back to following the system.
  if (chosen === system) localStorage.removeItem("theme");
  else localStorage.theme = chosen;
});
