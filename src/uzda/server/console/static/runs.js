// Search over runs. The filters are in the address, so a search can be shared and returned to.

import { get, me, path, query } from "./api.js";
import { h } from "./dom.js";
import { agentOptions, badge, button, empty, heading, load, select } from "./parts.js";
import { dollars, moment, t } from "./words.js";

const STATUSES = ["running", "waiting", "done", "stopped", "failed", "cancelled"];
const TRIES = 5;

const row = (run) =>
  h("a.row.run", { href: path`#/runs/${run.run}` },
    h("strong.clipped", run.text || run.run),
    badge(run.status),
    h("span.muted.clipped", [run.agent, me.operates && run.user].filter(Boolean).join(" · ")),
    h("span.muted", run.usage?.cost && dollars(run.usage.cost)),
    h("span.muted", moment(run.at)));

/** A page of runs, and a button for the next. A search may give empty pages before it finds anything. */
export function runList(filters, signal, draw, nothing, after = null) {
  return load(h(""), async () => {
    let page = { runs: [], next: after };
    for (let i = 0; i < TRIES && !page.runs.length && (page.next || !i); i++) {
      page = await get(`/runs?${query({ ...filters, after: page.next })}`, signal);
    }
    const more = h(".actions.pager", button(page.runs.length ? t("Show more") : t("Search older runs"), () =>
      more.replaceWith(runList(filters, signal, draw, null, page.next))));
    return [page.runs.map(draw), page.next ? more : !page.runs.length && nothing];
  });
}

export function runs({ params, signal }) {
  const filters = Object.fromEntries(["q", "user", "agent", "status"].map((it) => [it, params.get(it) ?? ""]));
  const results = h(".card.flush");
  let search, timer;

  function show() {
    search?.abort();
    search = new AbortController();
    const nothing = empty("runs", t("No runs found"), t("Try other words, or fewer filters."));
    results.replaceChildren(runList({ ...filters }, AbortSignal.any([signal, search.signal]), row, nothing));
  }

  const set = (name) => (text) => {
    filters[name] = text;
    history.replaceState(null, "", `#/runs?${query(filters)}`);
    clearTimeout(timer);
    timer = setTimeout(show, 250);
  };
  const box = (name, label) =>
    h(`input.${name}`, { type: "search", maxlength: 200, value: filters[name], placeholder: label, "aria-label": label,
      oninput: (event) => set(name)(event.target.value) });

  show();
  return h(".page", heading(t("Runs")),
    h("search.filters",
      box("q", t("Search in runs")),
      me.operates && box("user", t("User")),
      select(t("Agent"), [["", t("All agents")], ...agentOptions()], filters.agent, set("agent")),
      select(t("Status"), [["", t("Any status")], ...STATUSES.map((it) => [it, t(it)])], filters.status, set("status"))),
    results);
}
