// One notice for the whole page, for when a request in the background fails. No message takes it away.
export function reportTrouble(message) {
  let notice = document.querySelector(".toast");
  if (!message) return notice?.remove();
  notice ??= document.body.appendChild(document.createElement("p"));
  if (notice.textContent !== message) {
    Object.assign(notice, { className: "notice bad toast", role: "alert", textContent: message });
  }
}
