// Tells a run's journal to an operator, event by event.

import { path } from "./api.js";
import { h } from "./dom.js";
import { badge, fileChips, filled, folded, lookups, output, tone, untrusted, value } from "./parts.js";
import { clock, dollars, moment, number, t, whom } from "./words.js";

const prose = (text) => text && h("p.prose", text);
const aside = (...text) => h("span.muted", text);
const owner = (by) => by ?? t("the owner");

function replied({ reply: { text, calls = [], usage = {} } }) {
  const tokens = (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0);
  const spent = aside(t("tokens: {0}", number(tokens)), usage.cost && ` · ${dollars(usage.cost)}`);
  const own = calls.filter((it) => it.error || it.name === "finish");
  return ["", [h("strong", t("Model")), spent], prose(text), own.map((it) => prose(it.error) || filled(it.args))];
}

function checked({ about, value: found = null, error, detail }) {
  if (error) return ["failed", [h("strong", about === "answer" ? t("Answer not accepted") : t("Step failed"))], prose(error)];
  if (about === "next") return found && ["", [aside(t("goes to")), h("code", found), detail && aside(detail)]];
  if (about === "say") return ["", [h("strong", t("Agent"))], output(found)];
  if (about === "sleep") return ["waiting", [aside(t("sleeps until {0}", moment(found)))]];
  if (about === "handoff") return ["handover", [h("strong", t("{0} has the conversation now", found.agent))]];
  if (about === "note") return ["", [aside(String(found))]];
  if (about === "guard") {
    const raised = found.verdicts.filter((it) => it.verdict !== "pass");
    return raised.length > 0 && ["warning", [h("strong", t("Guard"))], raised.map((it) => prose(`${it.guard}: ${it.verdict}. ${it.why}`))];
  }
  return ["python", "step", "room", "repeats"].includes(about) && found !== null && ["", [folded(t("Worked out"), value(found))]];
}

/** For each kind: a word that colours the entry, its first line, and the rest. */
const TELL = {
  said: (it) => ["question",
    [h("strong", it.call ? t("Call by an outside agent") : t("User")), it.via && aside(t("via {0}", it.via)), it.untrusted && untrusted()],
    prose(it.text), filled(it.inputs), fileChips(it.files)],
  replied,
  checked,
  judged: (it) => [it.level, [it.agent && aside(it.agent), h("strong", h("code", it.tool)), badge(it.level)],
    filled(it.args), it.rule && it.rule !== it.tool && h("p.muted", t("Rule"), " ", h("code", it.rule)),
    it.level !== "propose" && prose(it.why)],
  settled: (it) => [it.outcome, [h("code", it.tool), badge(it.outcome), it.marks?.exposed && untrusted()],
    prose(it.note), it.result != null && folded(t("Result"), value(it.result))],
  asked: ({ request }) => ["waiting",
    [h("strong", t("Waits for a person")), badge(request.kind), aside(whom(request.by)),
      h("a", { href: path`#/inbox/${request.id}` }, t("Open the request"))],
    prose(request.why)],
  answered: (it) => [it.verdict, [it.verdict !== "expired" && h("strong", owner(it.by)), badge(it.verdict)],
    prose(it.text), filled(it.args), fileChips(it.files)],
  doubted: (it) => ["doubt", [badge("doubt")], prose(it.why)],
  disproved: () => ["warning", [aside(t("The check showed that it had no effect."))]],
  cancelled: (it) => ["", [h("strong", owner(it.by)), badge("cancelled")]],
  rated: (it) => ["", [h("strong", t("Rated {0} of 5", it.score))]],
  ended: (it) => it.status !== "waiting" && [it.status, [h("strong", t("Outcome")), badge(it.status)], output(it.output), prose(it.why)],
};

/** Gives a function that adds an event to `list`. */
export function timeline(list) {
  let visit = "";
  return (event) => {
    const told = TELL[event.kind]?.(event) || (event.lookups && ["", [aside(t("Condition"))]]);
    if (!told) return;
    const here = event.step?.match(/^[^/]+\/\d+\.([^/]+)/); // a graph's steps are named turn/visit.node/…
    if (here && here[0] !== visit) list.append(h("li.node", h("code", here[1])));
    visit = here?.[0] ?? visit;
    const [word, head, ...body] = told;
    const detail = event.detail && event.about !== "next" && folded(t("Details"), h("pre", event.detail));
    list.append(h("li", { "data-tone": tone(word) },
      h("time", { title: moment(event.at) }, clock(event.at)),
      h(".entry", h(".line", head), body, lookups(event.lookups), detail)));
  };
}
