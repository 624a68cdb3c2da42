// What an agent may do alone, and what more it has earned.

import { get, me, path } from "./api.js";
import { h } from "./dom.js";
import { agentPicker, badge, button, card, diff, empty, figure, folded, gist, heading, load, select, table } from "./parts.js";
import { dollars, duration, moment, number, percent, t, whom } from "./words.js";

const RISKS = ["0.01", "0.02", "0.05", "0.1", "0.2"];

function rule({ when, level, by, why }, place) {
  const meaning = {
    analyse: t("reads on its own"),
    act: t("acts on its own"),
    propose: t("needs {0}", whom(by)),
    decide: t("is recorded, and not done"),
    deny: t("is refused"),
  }[level];
  return h("li", badge(level), h("",
    when ? [t("if"), " ", h("code", when)] : place ? t("otherwise") : t("always"),
    h("small", meaning, why && ` · ${why}`)));
}

const grants = (tool) =>
  tool.grants.length
    ? tool.grants.map((it) => [it.policy && h("small", t("And by the policy:")), h("ol.rules", it.rules.map(rule))])
    : h("span.muted", t("Hidden from the agent"));

const toolRow = (tool) => [
  h(".line", h("strong", h("code", tool.tool)), badge(tool.effect)),
  grants(tool),
  [h("p.muted", t(tool.alone)), tool.caps.map((it) => h("p", t("At most: {0}", it)))],
];

async function authority(name, signal) {
  const { role, goal, limits, tools, findings } = await get(path`/console/agents/${name}/authority`, signal);
  const finding = (it) => h(".line", badge(it.severity), h("span", it.text), h("small", it.where));
  return [
    h("p.lead", [role, goal].filter((it) => typeof it === "string").join(" ")),
    card(t("Authority"), tools.length
      ? table([t("Tool"), t("Rules: the first match wins"), t("Runs alone")], tools.map(toolRow))
      : h("p.muted", t("This agent has no tools."))),
    h(".figures",
      figure(t("Replies per turn"), number(limits.steps)),
      figure(t("Time per turn"), duration(limits.seconds)),
      figure(t("Tokens per turn"), number(limits.tokens)),
      figure(t("Cost per turn"), dollars(limits.cost)),
      figure(t("A request waits"), duration(limits.wait))),
    findings.length > 0 && card(t("Worth a look"), h(".stack", findings.map(finding))),
  ];
}

const caseRow = (it) => [
  h("a", { href: path`#/runs/${it.run}` }, moment(it.at)),
  gist(it.args),
  h(".line", badge(it.was), "→", badge(it.now)),
  it.people ? badge(it.people) : "—",
];

const suggestion = (it) =>
  h(".stack",
    h("h3", t("Let {0} run alone", it.tool), " ", it.rule.when && [t("if"), " ", h("code", it.rule.when)]),
    h(".figures",
      figure(t("Approved, with no objection"), number(it.approvals)),
      figure(t("Objections, at 95% confidence"), `≤ ${percent(Math.ceil(it.risk * 1000) / 1000)}`),
      figure(t("Past calls that would change"), number(it.changed))),
    !it.in_diff && [h("p", t("Add this by hand, before rule {0}:", it.before + 1)), h("pre", it.yaml)],
    folded(t("Backtest: the latest {0} of {1}", it.changes.length, it.changed),
      table([t("Run"), t("Arguments"), t("Then and now"), t("People")], it.changes.toReversed().map(caseRow))));

function autonomy(name, signal) {
  const found = h(".stack");
  let risk = "0.05";
  const search = () => load(found, async () => {
    const { suggestions, diff: patch } = await get(path`/console/agents/${name}/suggestions?risk=${risk}`, signal);
    if (!suggestions.length) {
      return empty("contract", t("Nothing to suggest yet"), t("No rule has enough approvals to keep the risk this low."));
    }
    return [suggestions.map(suggestion), patch && [h("p.muted", t("Nothing has been changed. To accept, apply this to the contract:")), diff(patch)]];
  });
  const risks = RISKS.map((it) => [it, t("Risk up to {0}", percent(it))]);
  return card(t("Earned autonomy"), h(".stack",
    h("p.muted", t("Where people always approve, a rule could let the agent act alone. Each is tried on all past runs.")),
    h(".actions", select(t("Risk"), risks, risk, (it) => (risk = it)), button(t("Find suggestions"), search, "primary")),
    found));
}

export const contract = ({ id: name = me.agents[0].name, signal }) =>
  h(".page", heading(t("Contract"), agentPicker("contract", name)),
    load(h(".stack"), () => authority(name, signal)), autonomy(name, signal));
