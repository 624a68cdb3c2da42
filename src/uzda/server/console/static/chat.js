// A conversation as its user sees it.

import { get, me, path, send } from "./api.js";
import { composer } from "./composer.js";
import { decision } from "./decision.js";
import { fill, h } from "./dom.js";
import { controls, draft, live, rating } from "./live.js";
import { agentOptions, badge, card, empty, fileChips, heading, load, output, select } from "./parts.js";
import { subject, title } from "./request.js";
import { runList } from "./runs.js";
import { relative, t } from "./words.js";

const SPOKEN = /^\d+(~\d+)?\/\d+$/; // an operator is also sent the drafts of a graph's nodes
const inputsOf = (name) => me.agents.find((it) => it.name === name).inputs;

function bubble(event) {
  const { kind, text, request, status } = event;
  if (kind === "answered" && me.operates && event.by !== me.user) return null;
  if (kind === "said" || event.verdict === "answered") {
    return h(".bubble.mine", output(text ?? ""), fileChips(event.files));
  }
  if (kind === "answered") return h(".remark", badge(event.verdict));
  if (kind === "asked" && request.kind === "question") return h(".bubble", output(request.why));
  if (kind === "ended" && status === "done") return h(".bubble", output(event.output ?? t("done")));
  return kind === "ended" && status !== "waiting" && h(".remark", badge(status), " ", t(event.why ?? ""));
}

function pending(run, signal, onSettled) {
  if (run.status === "running") return h(".remark.working", t("The agent is working…"));
  const mine = run.requests.filter((it) => it.by === "user");
  if (run.status === "waiting" && !mine.length) return h(".remark", t("This is waiting. The answer will appear here."));
  return mine.filter((it) => it.kind !== "question").map((request) => {
    const shown = h(".stack", subject(request), output(request.why));
    const editable = request.kind === "approval";
    return card(title(request), shown, decision({ ...request, editable }, { subject: shown, signal, onSettled }));
  });
}

async function conversation(id, signal, onStatus) {
  const [run, score] = await Promise.all([get(path`/runs/${id}`, signal), get(path`/console/runs/${id}/rating`, signal)]);
  const [log, writing, now, actions] = [h(".stack", { role: "log" }), h(".bubble.prose.draft"), h(".stack"), h(".actions")];
  const scroller = h(".messages", h(".stack", log, writing, now));
  const [write, stars] = [draft(writing), rating(run, score)];
  let shown;

  const { trouble, hurry } = live(run, signal, {
    onEvent(event) {
      if (event.kind !== "delta" || !me.operates || SPOKEN.test(event.step)) write(event);
      log.append(bubble(event) || "");
    },
    onState(state) {
      const key = String([state.status, state.requests.map((it) => it.id)]);
      if (key === shown) return; // or an edit under way would be lost
      shown = key;
      fill(now, pending(state, signal, hurry), state.status === "done" && stars);
      fill(actions, me.operates && h("a", { href: path`#/runs/${id}` }, t("Open the run")), controls(state, hurry));
      box.hidden = state.status === "cancelled";
      onStatus(state.status);
    },
  });
  const box = composer(inputsOf(run.agent), false, (...message) =>
    send(path`/runs/${id}/messages?wait=0`, ...message).then(hurry));
  return [h("header.spread", h("a.back", { href: "#/chat" }, "← ", t("Chat")), h("h2", run.agent), actions), trouble, scroller, box];
}

function opening() {
  const slot = h("");
  function choose(name) {
    fill(slot, composer(inputsOf(name), true, async (...message) => {
      const { run } = await send(path`/agents/${name}/runs?wait=0`, ...message);
      if (slot.isConnected) location.hash = path`#/chat/${run}`;
    }));
  }
  choose(me.agents[0].name);
  return [
    h("header.spread", h("a.back", { href: "#/chat" }, "← ", t("Chat")), select(t("Agent"), agentOptions(), "", choose)),
    h(".messages", empty("chat", t("How can the agent help?"), t("Write a message to begin."))),
    slot,
  ];
}

export function chat({ id, signal }) {
  const status = h("span");
  const row = (run) =>
    h("a.row", { href: path`#/chat/${run.run}`, "aria-current": run.run === id && "true" },
      h("span.spread", h("strong", run.text || run.run), run.run === id ? fill(status, status.firstChild ?? badge(run.status)) : badge(run.status)),
      h("small", `${run.agent} · ${relative(run.at)}`));
  const list = runList({ user: me.user }, signal, row, empty("chat", t("No conversations yet")));
  const detail = h(".detail.chat");
  if (id && id !== "new") load(detail, () => conversation(id, signal, (it) => fill(status, badge(it))));
  else fill(detail, opening());
  const start = h("a.button", { href: "#/chat/new" }, t("New chat"));
  return h(id ? ".split.open" : ".split", h(".side", heading(t("Chat"), start), h(".list", list)), detail);
}
