// Shows the views that the gate renders, and sends their forms back.
import { showTimes } from "./time.js";
import "./keys.js";

const view = document.getElementById("view");
const toast = document.getElementById("toast");
const stale = document.getElementById("stale");
const tokenName = "stilegate " + location.pathname;
const mostRows = 200;
const settleMs = 500;

// Only the gate's own answers, which it has escaped, ever become HTML.
const trust = window.trustedTypes?.createPolicy("views", { createHTML: (html) => html });
const served = new WeakMap(); // what the gate last sent for a live element
let turn = 0; // an answer that was asked for in an earlier turn is dropped
let shownAt = 0;

async function ask(address, { token = localStorage.getItem(tokenName), ...options } = {}) {
  const response = await fetch(address, { ...options, headers: { Authorization: "Bearer " + (token ?? "") } });
  const html = await response.text();
  const holder = document.createElement("template");
  holder.innerHTML = trust?.createHTML(html) ?? html;
  if (!response.ok) throw Object.assign(new Error(holder.content.textContent), { status: response.status });
  for (const live of holder.content.querySelectorAll("[data-live]")) served.set(live, live.outerHTML);
  return holder.content;
}

function place() {
  const [, name, query] = location.hash.match(/^#([a-z]+)(\?.*)?$/) ?? [];
  return { name: name ?? "inbox", query: query ?? "" };
}

const linkToken = () => new URLSearchParams(place().query).get("link");

function explain(error) {
  const page = document.getElementById(error.status === 401 ? "signed-out" : "failed").content.cloneNode(true);
  page.getElementById("why").textContent = error.message + ".";
  page.getElementById("command")?.append("stilegate login --url " + location.origin + location.pathname);
  return page;
}

function show(page) {
  const filter = document.activeElement.closest("[data-filter]") && document.activeElement.id;
  view.replaceChildren(page);
  shownAt = performance.now();
  stale.hidden = true;
  view.querySelector(".calls [aria-current]")?.scrollIntoView({ block: "nearest" });
  scrollTo(0, 0);
  const heading = [...view.querySelectorAll("h1, .call h2")].findLast((h) => h.offsetParent);
  const focus = (filter && document.getElementById(filter)) || view.querySelector("[autofocus]") || heading;
  focus?.focus({ preventScroll: true });
  if (focus?.type === "search") focus.setSelectionRange(focus.value.length, focus.value.length);
  decorate();
}

function decorate() {
  showTimes(view);
  const waiting = view.querySelector("nav .count")?.textContent;
  document.title = `${waiting ? `(${waiting}) ` : ""}${view.querySelector("h1")?.textContent ?? ""} · Stilegate`;
}

async function load() {
  const mine = ++turn;
  const { name, query } = place();
  const asked = name === "signin" ? ask("signin", { token: linkToken() }) : ask("view/" + name + query);
  view.ariaBusy = "true";
  const page = await asked.catch(explain);
  if (mine !== turn) return;
  view.ariaBusy = null;
  show(page);
  follow(mine, view.querySelector("main").dataset);
}

// follow keeps the page up to date, and asks less often when the gate is slow.
async function follow(mine, { poll, every }) {
  for (let took = 0; poll; ) {
    await new Promise((wake) => setTimeout(wake, Math.max(every * (document.hidden ? 15 : 1), 5 * took)));
    if (mine !== turn) return;
    if (view.querySelector("#pause:checked")) continue;
    const start = performance.now();
    const news = await ask("view/" + poll).catch((error) => error);
    if (mine !== turn) return;
    if (news.status === 401) return show(explain(news));
    took = Math.min(performance.now() - start, 3000);
    stale.hidden = !(news instanceof Error);
    if (stale.hidden) {
      poll = news.querySelector("main").dataset.poll;
      merge(news);
    }
  }
}

function merge(news) {
  for (const fresh of news.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (!old || served.get(old) === served.get(fresh) || old.querySelector("details[open]")) continue;
    const focused = old.contains(document.activeElement) && document.activeElement.id;
    const scrolled = old.scrollTop;
    old.replaceWith(fresh);
    fresh.scrollTop = scrolled;
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  const feed = document.getElementById("feed");
  const rows = news.getElementById("feed");
  if (feed && rows?.childElementCount) {
    const cut = "gap" in rows.dataset || feed.childElementCount + rows.childElementCount > mostRows;
    if ("gap" in rows.dataset) feed.replaceChildren();
    feed.prepend(...rows.children);
    while (feed.childElementCount > mostRows) feed.lastElementChild.remove();
    if (cut) Object.assign(document.getElementById("older"), { hidden: false, href: feed.lastElementChild.dataset.older });
  }
  decorate();
}

function say(content, bad) {
  toast.replaceChildren(...content);
  toast.classList.toggle("bad", bad);
  clearTimeout(say.timer);
  say.timer = setTimeout(() => toast.replaceChildren(), bad ? 10000 : 4000);
}

async function act(form) {
  const address = form.getAttribute("action");
  // The second half of a double click must not decide the call that came up next.
  if (form.ariaBusy || (form.closest(".decide") && performance.now() - shownAt < settleMs)) return;
  form.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form));
    const answer = await ask(address, { method: "POST", body, ...(address === "signin" && { token: linkToken() }) });
    const done = answer.firstElementChild;
    if (done.dataset.token) localStorage.setItem(tokenName, done.dataset.token);
    if (address === "act/signout") localStorage.removeItem(tokenName);
    if (done.dataset.next) history[done.dataset.token ? "replaceState" : "pushState"](null, "", done.dataset.next);
    say(done.childNodes, false);
    await load();
  } catch (error) {
    say([error.status ? error.message : "The gate did not answer, so this may not have been done."], true);
  }
  form.ariaBusy = null;
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  location.hash = place().name + (query.size ? "?" + query : "");
}

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.matches("[data-filter]")) filter(event.target);
  else act(event.target);
});
addEventListener("change", ({ target }) => target.matches("[data-filter] [type=radio]") && filter(target.form));
addEventListener("search", ({ target }) => target.value || filter(target.form), true);
addEventListener("hashchange", load);
load();
