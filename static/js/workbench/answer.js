// The answer form: the cursor on the steps, the marks, and the explanation that follows the chosen step.

const CORRECT = "-1";
const EDGE = 10; // A step's padding, in pixels.

export class Answer {
  constructor(form) {
    this.form = form;
    this.steps = [...form.querySelectorAll(".step")];
    this.editor = form.querySelector("#editor");
    this.explanation = form.elements.explanation;
    this.cursor = 0;

    form.addEventListener("input", ({ target }) => {
      if (target === this.explanation) return;
      this.show();
      if (target.name === "first_error" && this.isError) this.edit();
    });
    this.steps.forEach((step, index) => step.addEventListener("focusin", () => this.point(index)));
    this.show();
    this.point(this.isError ? Number(this.firstError) : 0);
  }

  get firstError() {
    return this.form.querySelector("[name=first_error]:checked")?.value ?? "";
  }

  get isError() {
    return this.firstError !== "" && this.firstError !== CORRECT;
  }

  read() {
    const tolerable = [...this.form.querySelectorAll("[name=tolerable]:checked")].map((box) => box.value);
    return { firstError: this.firstError, explanation: this.explanation.value, tolerable };
  }

  write({ firstError, explanation, tolerable }) {
    for (const radio of this.form.querySelectorAll("[name=first_error]")) radio.checked = radio.value === firstError;
    for (const box of this.form.querySelectorAll("[name=tolerable]")) box.checked = tolerable.includes(box.value);
    this.explanation.value = explanation;
    this.show();
    if (this.isError) this.point(Number(firstError));
  }

  /** What stops this answer from being sent, if anything does. */
  fault() {
    if (this.firstError === "") return "Mark the first wrong step, or choose “All correct”.";
    if (this.isError && !this.explanation.value.trim()) return `Say what is wrong with step ${this.firstError}.`;
    return "";
  }

  show() {
    this.steps.forEach((step, index) => {
      const wrong = String(index) === this.firstError;
      const tolerable = step.querySelector("[name=tolerable]");
      if (wrong) tolerable.checked = false;
      step.classList.toggle("wrong", wrong);
      step.classList.toggle("tolerable", tolerable.checked);
    });
    const home = this.isError ? this.steps[this.firstError] : this.form.querySelector("fieldset");
    if (this.editor.parentNode !== home) home.append(this.editor);
    this.editor.hidden = this.firstError === "" && !this.explanation.value;
    this.explanation.placeholder = this.isError ? `What is wrong with step ${this.firstError}?` : "A note, if you like";
    const label = this.form.querySelector("#submit span");
    const verdict = this.isError ? `step ${this.firstError}` : this.firstError && "correct";
    if (label) label.textContent = verdict ? `Submit: ${verdict}` : "Submit";
  }

  point(index) {
    this.steps[this.cursor].removeAttribute("aria-current");
    this.cursor = index;
    this.steps[index].setAttribute("aria-current", "step");
  }

  goTo(index) {
    const step = this.steps[index];
    if (!step) return;
    this.point(index);
    step.focus({ preventScroll: true });
    step.scrollIntoView({ block: step.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
  }

  /** Keeps the cursor on a step that is in view, and counts the steps that end out of view. */
  followScroll() {
    const context = document.querySelector(".context").getBoundingClientRect();
    const top = context.width > innerWidth / 2 ? context.bottom : context.top;
    const bottom = this.form.querySelector(".answer-bar").getBoundingClientRect().top;
    const boxes = this.steps.map((step) => step.getBoundingClientRect());
    const inView = [...boxes.keys()].filter((index) => boxes[index].bottom > top + EDGE && boxes[index].top < bottom - EDGE);
    if (inView.length) this.point(Math.min(Math.max(this.cursor, inView[0]), inView.at(-1)));

    const count = boxes.filter((box) => box.bottom > bottom + EDGE).length;
    const below = this.form.querySelector("#below");
    below.hidden = !count;
    below.textContent = `↓ ${count} more step${count > 1 ? "s" : ""}`;
  }

  edit() {
    this.editor.hidden = false;
    this.explanation.focus({ preventScroll: true });
    this.explanation.setSelectionRange(this.explanation.value.length, this.explanation.value.length);
    this.editor.scrollIntoView({ block: "nearest" });
  }

  markWrong() {
    const radio = this.steps[this.cursor].querySelector("[name=first_error]");
    if (radio.checked) this.edit();
    else radio.click();
  }

  markTolerable() {
    this.steps[this.cursor].querySelector("[name=tolerable]").click();
  }

  markCorrect() {
    this.form.querySelector("#correct input").click();
  }
}
