// The small pieces that several pages are made of.

import { me } from "./api.js";
import { IN_VALUES, fill, h, reveal } from "./dom.js";
import { isScalar } from "./json.js";
import { t } from "./words.js";

const ICONS = {
  inbox: "M4 13 6 5h12l2 8v6H4zh5l1 2h4l1-2h5",
  runs: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  contract: "M12 3 5 6v6c0 4 3 7 7 9 4-2 7-5 7-9V6zM9 12l2 2 4-4",
  metrics: "M4 4v16h16M8 15l4-5 3 3 5-6",
  warning: "M12 4 3 20h18zM12 10v4M12 17v.1",
  attach: "M17 8v8a5 5 0 0 1-10 0V7a3 3 0 0 1 7 0v9a2 2 0 0 1-4 0V8",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
};
const TONES = {
  good: "act done approved answered run",
  wait: "propose waiting approval wait warning write",
  bad: "deny failed refused rejected unresolved stopped doubt critical error",
  info: "analyse running question read",
  note: "decide decided handover",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
export const tone = (word) => Object.keys(TONES).find((it) => TONES[it].split(" ").includes(word)) ?? "";
export const badge = (word) => h(`span.badge.${tone(word)}`, t(word));
export const untrusted = (text = t("untrusted text")) => h("span.badge.bad", icon("warning"), h("span", text));
export const button = (label, onclick, kind = "") => h(`button.${kind}`, { type: "button", onclick }, label);
export const card = (title, ...body) => h("section.card", title && h("h2", title), body);
export const heading = (title, ...more) => h("header.heading", h("h1", { tabindex: -1 }, title), more);
export const empty = (name, title, hint) => h(".empty", icon(name), h("h2", title), hint && h("p", hint));
export const problem = (error) => error && h("p.notice.bad", { role: "alert" }, error.message);
export const folded = (summary, ...body) => h("details", h("summary", summary), body);
export const fileChips = (files = []) => files.map((it) => h("span.badge", icon("attach"), h("span", it.name ?? it)));
export const facts = (...all) => h("p.facts", all.filter(Boolean).map((it) => h("span", it)));
export const figure = (label, text) => h(".figure", h("span", label), h("strong", text));

export const table = (columns, rows) =>
  h("table", h("thead", h("tr", columns.map((it) => h("th", { scope: "col" }, it)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((it) => h("td", it))))));

export function select(label, options, chosen, onchange) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) }, items);
}

export const agentOptions = () => me.agents.map((it) => [it.name, it.name]);
export const agentPicker = (page, name) =>
  select(t("Agent"), agentOptions(), name, (it) => (location.hash = `#/${page}/${encodeURIComponent(it)}`));

/** Any data, whole. `notes` has its shape, and `annotate` turns the note on a scalar into an element. */
export function value(data, notes, annotate) {
  if (isScalar(data) || !Object.keys(data).length) {
    const text = typeof data === "string" && data;
    const shown = text ? h("bdi.text", reveal(text, IN_VALUES)) : h("code", JSON.stringify(data));
    return h("span.scalar", shown, notes?.origin && annotate(notes));
  }
  const rows = Object.entries(data).map(([key, it]) => [
    h("dt", Array.isArray(data) ? Number(key) + 1 : reveal(key, IN_VALUES)),
    h(isScalar(it) ? "dd" : "dd.nested", value(it, notes?.[key], annotate)),
  ]);
  return h("dl.data", rows);
}

export const filled = (data) => data && Object.keys(data).length > 0 && value(data);

/** An answer: prose if it is text. */
export const output = (data) => (typeof data === "string" ? h("p.prose", data) : data != null && value(data));

/** One line, for lists. Nothing is decided on it. */
export const gist = (args) =>
  Object.entries(args ?? {}).map(([key, it]) => `${key}: ${typeof it === "string" ? it : JSON.stringify(it)}`)
    .join(" · ").slice(0, 160);

export const lookups = (found = []) =>
  found.map((it) => folded([t("Looked up"), " ", h("code", it.tool), " ", h("span.muted", gist(it.args))],
    value(it.error ?? it.result ?? null)));

export const diff = (text) =>
  h("pre.diff", text.split("\n").map((it) => h(`span.${{ "+": "good", "-": "bad" }[it[0]] ?? ""}`, reveal(`${it}\n`, IN_VALUES))));

/** Fills `box` with what `make` gives, or with the error and a way to try again. The latest call wins. */
export function load(box, make) {
  const waiting = h(".loading", { role: "status", "aria-label": t("Loading") });
  const show = (...content) => waiting.parentNode === box && fill(box, content);
  fill(box, waiting);
  make().then(show, (error) => show(h(".empty", problem(error), button(t("Try again"), () => load(box, make)))));
  return box;
}

export function toast(text) {
  const it = h("p.toast", text);
  document.querySelector(".toasts").replaceChildren(it);
  setTimeout(() => it.remove(), 4000);
}

/** A form that is sent once at a time, shows what went wrong, and takes Ctrl+Enter in any field. */
export function form(selector, submit, ...children) {
  const trouble = h(".trouble");
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(trouble);
    await submit().catch((error) => fill(trouble, problem(error)));
    element.ariaBusy = null;
  }
  function onkeydown(event) {
    if (event.key !== "Enter") return;
    const chord = event.ctrlKey || event.metaKey;
    if (event.repeat || chord) event.preventDefault();
    if (!event.repeat && chord) element.requestSubmit();
  }
  const element = h(`form.${selector}`, { onsubmit, onkeydown }, trouble, children);
  return element;
}
