// Sets the formulas that the server marked. One that KaTeX cannot set faithfully keeps its source.

const KATEX_OPTIONS = { strict: "ignore", trust: refuse, maxSize: 20, maxExpand: 1000 };

function refuse({ command }) {
  // Left to itself, KaTeX would print the name of \href or \includegraphics and drop the arguments.
  throw new Error(`${command} is not allowed`);
}

function typeset(root) {
  const formulas = [...root.querySelectorAll(".math:not(.set, .unset)")];
  for (const formula of formulas) {
    const displayMode = formula.classList.contains("display");
    try {
      const set = document.createElement("span");
      katex.render(formula.dataset.tex, set, { ...KATEX_OPTIONS, displayMode });
      formula.replaceChildren(...set.childNodes);
      formula.classList.add("set");
    } catch (error) {
      formula.classList.add("unset");
      formula.title = `Shown as source. ${error.rawMessage ?? error.message}`;
    }
  }
  for (const prose of new Set(formulas.map((formula) => formula.closest(".prose")))) widths.observe(prose);
}

// Lets each formula that is wider than its column scroll, so that its end is never cut off.
const widths = new ResizeObserver((entries) => {
  const wide = [];
  for (const { target: prose } of entries) {
    if (!prose.isConnected) widths.unobserve(prose);
    if (prose.scrollWidth <= prose.clientWidth + 2) continue;
    const edge = prose.getBoundingClientRect().right + 2;
    const overflows = (part) => part.getBoundingClientRect().right > edge;
    for (const formula of prose.querySelectorAll(".math.set")) {
      if ([...formula.querySelectorAll(".katex-html > *")].some(overflows)) wide.push(formula);
    }
  }
  requestAnimationFrame(() => {
    for (const formula of wide) {
      formula.classList.add("wide");
      formula.tabIndex = 0;
    }
  });
});

typeset(document);
// A swap is set before it is painted. htmx's own load event would come a frame later.
document.addEventListener("htmx:afterSwap", () => typeset(document));
