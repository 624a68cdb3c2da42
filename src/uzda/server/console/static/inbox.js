// The requests that wait. The address alone says which one is open, so a change of the list never changes that.

import { get, path, poll, query } from "./api.js";
import { fill, h, shortcuts } from "./dom.js";
import { badge, button, empty, gist, heading, load, problem } from "./parts.js";
import { requestView } from "./request.js";
import { relative, t, whom } from "./words.js";

// One page of the list, which outlives a move from request to request.
let page = null;
let after = null;
// Whose each request of the page is, since when, and why in the reader's language. That never changes, so it is asked for once.
let bylines = {};

const address = (request) => (request ? path`#/inbox/${request.id}` : "#/inbox");

function row(request, current) {
  const about = bylines[request.id];
  const { kind, tool, args, why, by } = { ...request, ...about };
  return h("li", h("a.row", { href: address(request), "aria-current": current && "true" },
    h("span.spread", h("strong", tool ?? why.slice(0, 160)), badge(kind)),
    tool && h("span.clipped", gist(args)),
    about && h("small.clipped", [about.agent, about.user && t("for {0}", about.user), relative(about.at)].filter(Boolean).join(" · ")),
    h("small.clipped", whom(by), tool && ` · ${why.slice(0, 160)}`)));
}

async function learnBylines(requests, signal) {
  const lacking = requests.filter((it) => !bylines[it.id]).slice(0, 100).map((it) => ["id", it.id]);
  const more = lacking.length ? await get(`/console/requests?${new URLSearchParams(lacking)}`, signal) : {};
  bylines = Object.fromEntries(requests.map((it) => [it.id, bylines[it.id] ?? more[it.id]]));
}

export function inbox({ id, signal }) {
  const [list, trouble, detail] = [h(".list"), h(""), h(".detail")];
  const place = () => page?.requests.findIndex((it) => it.id === id) ?? -1;
  let drawn = 0;
  // The address changes a moment before `signal` tells of it, and a reply that comes then must not change it back.
  const here = location.hash;
  const stays = () => location.hash === here;

  function draw() {
    drawn = Date.now();
    const focused = list.contains(document.activeElement) && document.activeElement.getAttribute("href");
    fill(list,
      h("ul", page.requests.map((it) => row(it, it.id === id))),
      !page.requests.length && !page.next &&
        empty("inbox", t("Nothing waits for you"), t("Approvals, questions and hand-overs appear here.")),
      h(".actions.pager", after && button(t("Newest"), () => turn(null)), page.next && button(t("Older"), () => turn(page.next))));
    [...list.querySelectorAll("a")].find((it) => it.getAttribute("href") === focused)?.focus();
  }

  function turn(to) {
    after = to;
    refresh();
  }

  function move(step) {
    const next = page?.requests[place() < 0 ? 0 : place() + step];
    if (next) location.hash = address(next);
  }

  function onSettled() {
    const at = place();
    if (at >= 0) page.requests.splice(at, 1);
    if (stays()) location.hash = address(at >= 0 && (page.requests[at] ?? page.requests.at(-1)));
  }

  const refresh = poll(5, signal, async () => {
    const fresh = await get(`/inbox?${query({ after })}`, signal).catch((error) => {
      if (error.status === 404) after = null;
      throw error;
    });
    // The ages are redrawn only once a minute, as a redraw between press and release would lose a click.
    if (JSON.stringify(fresh) !== JSON.stringify(page) || Date.now() - drawn > 60_000) {
      await learnBylines(fresh.requests, signal);
      page = fresh;
      draw();
    }
    if (!id && stays() && page.requests.length && detail.checkVisibility()) location.replace(address(page.requests[0]));
  }, (error) => fill(trouble, problem(error)));

  if (page) draw();
  if (id) load(detail, () => requestView(id, signal, onSettled));
  requestAnimationFrame(() => list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }));
  shortcuts(signal, { KeyJ: () => move(1), KeyK: () => move(-1) });
  const keys = h("small.keys", h("kbd", "J"), h("kbd", "K"), " ", t("to move"));
  return h(id ? ".split.open" : ".split", h(".side", heading(t("Inbox"), keys), trouble, list), detail);
}
