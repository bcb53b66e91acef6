// The keyboard. A control with a data-key is clicked by that key; the other keys act on the steps.

import { scrollPanel } from "./panels.js";

const SECOND_DIGIT_MS = 700;
const TOUCH = matchMedia("(pointer: coarse)");

const ACTIONS = {
  j: (answer) => answer.goTo(answer.cursor + 1),
  k: (answer) => answer.goTo(answer.cursor - 1),
  a: (answer) => answer.goTo(answer.steps.length - 1),
  x: (answer) => answer.markWrong(),
  t: (answer) => answer.markTolerable(),
  c: (answer) => answer.markCorrect(),
  e: (answer) => answer.edit(),
  ",": () => scrollPanel(-1),
  ".": () => scrollPanel(1),
};
const REPEATABLE = new Set("jk,.");

let typed = { number: 0, at: -Infinity };

function goToNumber(answer, digit, at) {
  const joined = typed.number * 10 + digit;
  const continues = at - typed.at < SECOND_DIGIT_MS && joined < answer.steps.length;
  typed = { number: continues ? joined : digit, at };
  answer.goTo(typed.number);
}

function nameOf(event) {
  // On a layout without Latin letters, a key goes by its position.
  if (/^\p{L}$/u.test(event.key) && !/[a-z]/i.test(event.key) && event.code.startsWith("Key")) {
    return event.code.slice(3).toLowerCase();
  }
  return event.key.length === 1 ? event.key.toLowerCase() : event.key;
}

function chooseAction(event, answer) {
  const key = nameOf(event);
  const dialog = event.target.closest("dialog[open]") ?? document.querySelector("dialog[open]");
  const controls = [...(dialog ?? document.querySelector("#workbench")).querySelectorAll("[data-key]")];
  const control = controls.find((each) => each.dataset.key === key && each.closest("dialog") === dialog);
  const click = control && (() => control.click());
  const chord = event.ctrlKey || event.metaKey;

  if (event.target.matches("textarea")) {
    if (key === "Escape" && !dialog) return () => answer.goTo(answer.cursor);
    // A tablet's keyboard has no other way to start a line.
    return key === "Enter" && !event.shiftKey && (chord || !TOUCH.matches) ? click : null;
  }
  if (key === "Enter") return event.target.matches("a:focus-visible, button:focus-visible") ? null : click;
  if (chord || event.altKey) return null;
  if (click || dialog || !answer) return click;
  if (key in ACTIONS) return () => ACTIONS[key](answer);
  if (/^\d$/.test(key)) return () => goToNumber(answer, Number(key), event.timeStamp);
  if (event.shiftKey && /^Digit\d$/.test(event.code)) return () => answer.goTo(10 + Number(event.code.at(-1)));
  return null;
}

export function handleKey(event, answer) {
  if (event.isComposing) return;
  const action = chooseAction(event, answer);
  if (!action) return;
  event.preventDefault();
  // A key held down must not answer the next case as well.
  if (!event.repeat || REPEATABLE.has(nameOf(event))) action();
}
