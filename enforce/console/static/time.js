// Shows times in the reader's zone and language.
const relative = new Intl.RelativeTimeFormat("en");
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const whole = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function spell(time, at) {
  if (time.matches(".whole")) return whole.format(at);
  if (time.matches(".clock")) return (at.toDateString() === new Date().toDateString() ? "" : day.format(at) + " ") + clock.format(at);
  const seconds = (at - Date.now()) / 1000;
  const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return relative.format(Math.round(seconds / size), unit);
  return seconds > 5 ? "within a minute" : "just now";
}

export function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const text = spell(time, at);
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: whole.format(at) });
  }
}
