// Sets the formulas that the server marked. One that KaTeX cannot set faithfully keeps its source.

// These can hide part of a formula, or change what the rest of it means.
const CONCEALING = /\\([gex]?def|let|(re|provide)?(new)?command|[hv]?phantom|(math)?[lrc]lap|f?colorbox)(?![a-z])/;
// Colours are dropped, since any of them can match the page's in one theme.
const MACROS = { "\\mbox": "\\text", "\\color": "\\@firstoftwo{}", "\\textcolor": "\\@secondoftwo" };
// Screen readers read each formula's MathML. It is never seen, and would add a third to the wait for a case.
const MATHML_DELAY_MS = 150;

function refuse({ command }) {
  // Left to itself, KaTeX would print the name of \href or \includegraphics and drop the arguments.
  throw new Error(`${command} is not allowed.`);
}

function escapeSigns(tex, signs) {
  return tex.replace(/\\.|[%$#]/gs, (found) => (signs.includes(found) ? `\\${found}` : found));
}

function setFormula(formula, output) {
  const source = formula.dataset.tex;
  const concealing = CONCEALING.exec(source);
  if (concealing) refuse({ command: concealing[0] });
  // Equation numbers would be ours, not the author's. The rest are spellings that KaTeX lacks.
  const tex = source
    .replace(/(\\(?:begin|end)\{(?:align|alignat|equation|gather))\}/g, "$1*}")
    .replace(/\\begin\{eqnarray\*?\}/g, "\\begin{darray}{rcl}")
    .replace(/\\end\{eqnarray\*?\}/g, "\\end{darray}")
    .replace(/@\{(\\[,;! ]|\\quad| )*\}/g, "")
    .replace(/\\root\s*(\w+|\{\w+\})\s*\\of(?![a-z])/g, "\\sqrt[$1]");
  const displayMode = formula.classList.contains("display");
  const options = { displayMode, output, macros: { ...MACROS }, strict: "ignore", trust: refuse, maxSize: 20 };
  const set = document.createElement("span");
  try {
    // To TeX, "25% of 80" is "25" and a comment.
    katex.render(escapeSigns(tex, ["%"]), set, options);
  } catch {
    katex.render(escapeSigns(tex, ["%", "$", "#"]), set, options);
  }
  return set.firstChild;
}

function typeset(root) {
  const formulas = [...root.querySelectorAll(".math:not(.set, .unset)")];
  for (const formula of formulas) {
    try {
      formula.replaceChildren(setFormula(formula, "html"));
      formula.classList.add("set");
    } catch (error) {
      formula.classList.add("unset");
      formula.title = `Shown as source. ${error.rawMessage ?? error.message}`;
    }
  }
  for (const prose of new Set(formulas.map((formula) => formula.closest(".prose")))) {
    if (prose) widths.observe(prose);
  }
  setTimeout(() => formulas.filter((formula) => formula.matches(".set")).forEach(addMathML), MATHML_DELAY_MS);
}

function addMathML(formula) {
  const spoken = setFormula(formula, "mathml");
  spoken.className = "katex-mathml";
  formula.querySelector(".katex").prepend(spoken);
}

// Lets each formula that is wider than its column scroll, so that its end is never cut off.
function fitFormulas(prose) {
  for (const formula of prose.querySelectorAll(".math.wide")) {
    formula.classList.remove("wide");
    formula.removeAttribute("tabindex");
  }
  if (prose.scrollWidth <= prose.clientWidth + 2) return;
  const edge = prose.getBoundingClientRect().right + 2;
  const overflows = (part) => part.getBoundingClientRect().right > edge;
  const isWide = (formula) => [...formula.querySelectorAll(".katex-html > *")].some(overflows);
  for (const formula of [...prose.querySelectorAll(".math.set")].filter(isWide)) {
    formula.classList.add("wide");
    formula.tabIndex = 0;
  }
}

const fittedWidths = new WeakMap();
const widths = new ResizeObserver((entries) => {
  for (const { target: prose, contentRect } of entries) {
    if (!prose.isConnected) widths.unobserve(prose);
    // Fitting changes the height alone, and must not start another round.
    else if (fittedWidths.get(prose) !== contentRect.width) requestAnimationFrame(() => fitFormulas(prose));
    fittedWidths.set(prose, contentRect.width);
  }
});

typeset(document);
// A swap is set before it is painted, and after htmx has searched it, which the formulas would slow.
document.addEventListener("htmx:afterSwap", () => queueMicrotask(() => typeset(document)));
