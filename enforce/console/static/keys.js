// Keyboard shortcuts. They only move about: a decision always takes Enter.
function step(by) {
  const rows = [...document.querySelectorAll("a.row")];
  const at = rows.findIndex((row) => row.matches(document.querySelector(".calls") ? "[aria-current]" : ":focus"));
  const next = rows[at + by];
  if (next?.closest(".calls")) next.click();
  else next?.focus();
}

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat) return event.preventDefault();
  if (event.key === "Escape") return document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input:not([type=radio], [type=checkbox])")) return;
  if (event.key === "j" || event.key === "k") return step(event.key === "j" ? 1 : -1);
  const target = [...document.querySelectorAll("[aria-keyshortcuts]")].find((e) => e.ariaKeyShortcuts === event.key);
  if (!target) return;
  event.preventDefault();
  if (target.matches("a")) target.click();
  else target.focus();
});
