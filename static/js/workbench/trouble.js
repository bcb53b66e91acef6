// The one line, above the answer's buttons, that says what went wrong and what to do about it.

function show(kind, message, link) {
  const notice = document.querySelector("#trouble");
  if (!notice) return;
  const anchor = notice.querySelector("a");
  notice.dataset.kind = kind;
  notice.hidden = false;
  notice.querySelector("span").textContent = message;
  anchor.hidden = !link;
  if (link) [anchor.textContent, anchor.href] = link;
}

function clear(...kinds) {
  const notice = document.querySelector("#trouble");
  if (kinds.includes(notice?.dataset.kind)) notice.hidden = true;
}

export const trouble = {
  refused: (message) => show("refused", message),
  lost: (message) => show("lost", message, ["Go to the next case", new URL("..", location)]),
  offline: () => show("offline", "The server cannot be reached. Your draft is kept in this browser."),
  unconfirmed: () => show("unconfirmed", "The server has not confirmed this yet. Your work is kept, and the page is trying again."),
  // The case's own address leads through the sign-in page and back.
  signedOut: () => show("signedOut", "Your sign-in has ended. Your draft is kept.", ["Sign in again", location.pathname]),
  restored: () => show("restored", "These are changes that you began and have not submitted."),
  reconnected: () => clear("offline", "lost"),
  edited: () => clear("refused", "unconfirmed"),
};
