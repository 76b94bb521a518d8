// The keys that the page adds to the browser's own.

let wantsSearch = false;

export function focusSearchIfWanted() {
  if (wantsSearch) document.querySelector("input[type=search]")?.select();
  wantsSearch = false;
}

function search() {
  wantsSearch = true;
  if (document.querySelector("input[type=search]")) focusSearchIfWanted();
  else location.hash = "jobs";
}

function step(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const index = items.indexOf(document.activeElement);
  items[index < 0 ? 0 : index + by]?.focus();
}

const commands = { "/": search, j: () => step(1), k: () => step(-1) };

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, select")) {
    if (event.key !== "Escape") return;
    document.querySelector("main").focus();
  } else {
    const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
    if (control) control.click();
    else if (event.key in commands) commands[event.key]();
    else return;
  }
  event.preventDefault();
});
