// Loads a library from static/vendor/ that sets a global and is no module.
export function loadVendored(path) {
  const src = new URL(`../../vendor/${path}`, import.meta.url);
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}
