// How an agent has done: the totals of a period, and plots by day.

import { get, me, path } from "./api.js";
import { h } from "./dom.js";
import { agentPicker, card, empty, figure, heading, load, select } from "./parts.js";
import { plot } from "./plot.js";
import { dollars, duration, number, percent, t, unitOf } from "./words.js";

const times = (name) => ({
  series: { [`${name}_p95`]: t("95th percentile"), [`${name}_p50`]: t("Median") },
  format: duration,
  unit: (seconds) => unitOf(seconds)[1],
});
const PLOTS = [
  { title: t("Tasks"), series: { tasks: t("Begun"), solved: t("Solved") }, format: number, bars: true },
  { title: t("Outcomes"), series: { handed_over: t("Handed over"), success: t("Solved") }, format: percent, top: 1 },
  { title: t("Working time"), ...times("latency") },
  { title: t("Wait for approval"), ...times("wait") },
  { title: t("Cost per solved task"), series: { cost_per_solved: t("Cost") }, format: dollars },
  { title: t("Tokens per solved task"), series: { tokens_per_solved: t("Tokens") }, format: number },
  { title: t("Calls"), series: { calls_allowed: t("Allowed"), calls_succeeded: t("Succeeded") }, format: percent, top: 1 },
  { title: t("Rating"), series: { rating: t("Mean of 5") }, format: number, top: 5 },
];

async function report(name, period, signal) {
  const { total, days } = await get(path`/console/agents/${name}/stats?days=${period}`, signal);
  if (!total) return card("", empty("metrics", t("No tasks in this period")));
  return [
    h(".figures",
      figure(t("Tasks"), number(total.tasks)),
      figure(t("Solved"), percent(total.success)),
      figure(t("Handed over"), percent(total.handed_over)),
      figure(t("Approved"), percent(total.approved)),
      figure(t("Cost per solved task"), dollars(total.cost_per_solved)),
      figure(t("Rating"), number(total.rating))),
    total.unpriced_replies > 0 && h("p.muted", t("Replies with no price, left out of the cost: {0}", number(total.unpriced_replies))),
    h(".plots", PLOTS.map((it) => plot(days, it))),
  ];
}

export function metrics({ id: name = me.agents[0].name, signal }) {
  const body = h(".stack");
  const show = (period) => load(body, () => report(name, period, signal));
  const periods = ["7", "30", "90"].map((it) => [it, t("{0} days", it)]);
  return h(".page",
    heading(t("Metrics"), h(".actions", agentPicker("metrics", name), select(t("Period"), periods, "30", show))),
    show("30"));
}
