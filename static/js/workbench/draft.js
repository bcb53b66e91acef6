// Keeps a draft in two places: in this browser at every key, and on the server after a pause.
// The browser's copy wins only while the server has not confirmed it.

import { trouble } from "./trouble.js";

const PREFIX = "draft:";
const PAUSE_MS = 350;
const KEPT_MS = 30 * 24 * 3600 * 1000;

export class Draft {
  constructor(answer, signal) {
    this.answer = answer;
    this.form = answer.form;
    this.signal = signal;
    this.key = PREFIX + this.form.dataset.draftKey;

    const stored = JSON.parse(localStorage.getItem(this.key)) ?? {};
    this.seconds = stored.seconds ?? 0;
    this.unsent = stored.unsent;
    this.form.elements.seconds.value = this.seconds;
    if (this.unsent) answer.write(this.unsent);
    if (this.unsent && this.form.dataset.state === "answered") trouble.restored();
    if (this.unsent || this.form.dataset.state === "expired") this.send();

    this.form.addEventListener("input", () => {
      this.unsent = answer.read();
      this.store();
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.send(), PAUSE_MS);
    });
    addEventListener("online", () => this.send(), { signal });
  }

  addTime(seconds) {
    this.seconds = Math.max(0, this.seconds + seconds);
    this.form.elements.seconds.value = this.seconds.toFixed(1);
    this.store();
  }

  store() {
    // Another tab on the same case may hold text that this one has never seen.
    const unsent = this.unsent ?? JSON.parse(localStorage.getItem(this.key))?.unsent;
    localStorage.setItem(this.key, JSON.stringify({ at: Date.now(), seconds: this.seconds, unsent }));
  }

  discard() {
    localStorage.removeItem(this.key);
  }

  /** Renews the hold, and saves and previews the draft if it has changed. */
  async send() {
    if (this.signal.aborted) return;
    const sent = this.unsent;
    const reply = await this.post(sent ? new URLSearchParams(new FormData(this.form)) : "");
    if (!reply || this.signal.aborted) return;
    if (reply.lost) trouble.lost(reply.lost);
    else trouble.reconnected();
    if (!sent || sent !== this.unsent) return;
    const preview = this.form.querySelector("#preview");
    preview.innerHTML = reply.preview;
    typeset(preview);
    if (reply.saved) {
      this.unsent = undefined;
      this.discard();
      this.store();
    }
  }

  async post(body) {
    const headers = JSON.parse(document.body.getAttribute("hx-headers"));
    try {
      const options = { method: "POST", headers, body, redirect: "manual", signal: this.signal };
      const response = await fetch(this.form.dataset.draftUrl, options);
      if (response.ok) return await response.json();
      if (response.type === "opaqueredirect" || response.status === 403) trouble.signedOut();
    } catch {
      if (!this.signal.aborted) trouble.offline();
    }
    return null;
  }
}

for (const key of Object.keys(localStorage).filter((name) => name.startsWith(PREFIX))) {
  if (Date.now() - JSON.parse(localStorage[key]).at > KEPT_MS) localStorage.removeItem(key);
}
