// A click anywhere on a step chooses it, and Ctrl+Enter sends the decision.

document.querySelector(".panel").addEventListener("click", ({ target }) => {
  const choice = target.closest(".step")?.querySelector("input");
  if (!choice || target.closest("label") || !getSelection().isCollapsed) return;
  choice.checked = true;
  document.getElementById("id_reason").focus({ preventScroll: true });
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.querySelector(".decision .primary")?.click();
});
