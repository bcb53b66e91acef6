// Counts the time spent on a case and keeps its hold. Experts also work on paper, so silence counts as
// work until a whole hold has passed. Then the page asks, and stops both until it has an answer.

const RENEW_SECONDS = 40;
// A look at another tab is work. A long absence, or a closed lid, is not.
const LONGEST_ABSENCE_SECONDS = 300;

export class Presence {
  constructor(draft, signal) {
    this.draft = draft;
    this.question = document.querySelector("#idle");
    this.holdSeconds = Number(draft.form.dataset.holdMinutes) * 60;
    this.lastTick = this.lastSeen = this.lastActive = this.lastRenewal = now();
    this.countedInSilence = 0;

    const timer = setInterval(() => this.tick(), 1000);
    signal.addEventListener("abort", () => clearInterval(timer));
    for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
      addEventListener(type, () => this.question?.open || this.wake(), { signal, passive: true });
    }
    this.question?.addEventListener("close", () => {
      if (this.question.returnValue === "away") draft.addTime(-this.countedInSilence);
      this.question.returnValue = "";
      this.lastTick = now();
      this.wake();
      draft.send();
    });
  }

  wake() {
    this.lastActive = now();
    this.countedInSilence = 0;
  }

  tick() {
    const time = now();
    const elapsed = time - this.lastTick;
    this.lastTick = time;
    if (!document.hidden) this.lastSeen = time;
    if (this.question?.open) return;

    if (Math.max(elapsed, time - this.lastSeen) < LONGEST_ABSENCE_SECONDS) {
      this.draft.addTime(elapsed);
      this.countedInSilence += elapsed;
    }
    if (!this.question) return; // A revision holds no place.
    if (time - this.lastRenewal >= RENEW_SECONDS) {
      this.lastRenewal = time;
      this.draft.send();
    }
    if (time - this.lastActive >= this.holdSeconds) this.question.showModal();
  }
}

function now() {
  return Date.now() / 1000;
}
