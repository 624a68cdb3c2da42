// One request: what the agent wants, why it waits, and the evidence.

import { get, me, path, poll } from "./api.js";
import { decision } from "./decision.js";
import { fill, h } from "./dom.js";
import { badge, card, diff, facts, fileChips, filled, folded, gist, icon, lookups, untrusted, value } from "./parts.js";
import { relative, t, whom } from "./words.js";

export const title = ({ kind, tool }) =>
  ({
    approval: [t("Approve a call of"), " ", h("code", tool)],
    doubt: [t("Unclear outcome of"), " ", h("code", tool)],
    question: t("The agent has a question"),
    handover: t("The agent hands over to a person"),
  })[kind];

function origin({ origin, source }, exposed) {
  if (origin === "untrusted") return untrusted(t("from untrusted text: {0}", source || t("the message")));
  if (origin === "typed") return h("span.badge.good", t("typed by the user"));
  if (origin === "trusted") return h("span.badge.info", t("from {0}", source));
  return exposed
    ? h("span.badge.wait", t("no source; written after untrusted text"))
    : h("span.badge", t("worked out by the agent"));
}

export function subject({ args, preview, evidence }) {
  const annotate = (it) => origin(it, evidence.exposed);
  return [args && value(args, evidence?.origins, annotate), preview && diff(preview)];
}

function entry(it) {
  const mark = it.untrusted && untrusted();
  if (it.question) return h(".quote", h("small", t("Agent")), h("p.prose", it.question));
  if (it.tool) {
    const summary = [h("code", it.tool), " ", h("span.muted", gist(it.args)), " ", badge(it.outcome), " ", mark];
    return folded(summary, it.note && h("p.prose", it.note), it.result != null && value(it.result));
  }
  return h(".quote", h("small", t("User"), " ", mark), h("p.prose", it.text), filled(it.inputs), fileChips(it.files));
}

function grounds({ history, lookups: found }) {
  const element = card(t("Evidence"), h(".stack", history.map(entry), lookups(found)));
  for (const it of [...element.querySelectorAll("details")].slice(-1)) it.open = true;
  return element;
}

function obstacle({ state, barred, by, answer }) {
  if (state !== "open") {
    const said = [answer?.by, answer?.text, gist(answer?.args)].filter(Boolean).join(" · ");
    return h(".decision", h("p", { role: "status" }, t("This request is no longer open:"), " ", badge(state), " ", said));
  }
  const why = {
    own: t("This is your own request. Somebody else must decide it."),
    role: t("Only somebody with the role {0} can decide this.", by),
    user: t("Only the run's own user can decide this."),
  }[barred];
  return why && h(".decision", h("p", why));
}

export async function requestView(id, signal, onSettled) {
  const request = await get(path`/console/requests/${id}`, signal);
  const { kind, evidence, expires, state } = request;
  const wants = request.tool && card(kind === "doubt" ? t("What the agent tried to do") : t("What the agent wants to do"), subject(request));
  const why = card(kind === "question" ? t("The question") : t("Why it waits"),
    h("p.prose.lead", request.why),
    evidence?.rule && h("p.muted", t("Rule"), " ", h("code", evidence.rule)));
  const foot = h(".foot", obstacle(request) || decision(request, { subject: wants || why, signal, keys: true, onSettled }));
  if (state === "open") {
    poll(5, signal, async () => {
      const now = await get(path`/console/requests/${id}?brief=true`, signal);
      if (now.state !== "open") fill(foot, obstacle(now));
    });
  }
  const about = facts(
    request.agent,
    request.user && t("for {0}", request.user),
    relative(request.at),
    t("needs {0}", whom(request.by)),
    expires && state === "open" && t("expires {0}", relative(Date.parse(expires) / 1000)),
    h("a", { href: path`#/runs/${request.run}` }, me.operates ? t("Open the run") : t("Open the conversation")),
  );
  const body = h(".stack", { tabindex: -1 },
    h("a.back", { href: "#/inbox" }, "← ", t("Inbox")),
    h("header", h("h2.title", title(request)), about),
    evidence?.exposed && h("p.notice.wait", icon("warning"), t("This run has read untrusted text. Check where each value came from.")),
    wants, why, evidence && grounds(evidence));
  requestAnimationFrame(() => foot.contains(document.activeElement) || body.focus()); // so that the arrow keys scroll it
  return h("article.request", body, foot);
}
