// One run, live, for an operator: its figures, its timeline and its path on the graph.

import { get, me, path, query } from "./api.js";
import { fill, h } from "./dom.js";
import { controls, draft, live } from "./live.js";
import { badge, card, facts, figure, heading, load, select } from "./parts.js";
import { timeline } from "./timeline.js";
import { dollars, moment, number, t } from "./words.js";

async function view(id, signal) {
  const run = await get(path`/runs/${id}`, signal);
  const [actions, figures, list, writing, graph] = [h(".actions"), h(".figures"), h("ol.timeline"), h("p.prose.draft"), h("")];
  const [tell, write] = [timeline(list), draft(writing)];
  let [turns, turn, drawn] = [0, "", ""];

  async function drawGraph() {
    const svg = await get(`${path`/console/runs/${id}/graph`}?${query({ turn })}`, signal);
    if (!svg || drawn === svg + turns) return;
    drawn = svg + turns;
    const options = Array.from({ length: turns }, (_, i) => [i + 1 < turns ? `${i + 1}` : "", t("Turn {0}", i + 1)]);
    const picker = turns > 1 && select(t("Path on the graph"), options, turn, (it) => {
      turn = it;
      drawGraph();
    });
    const image = h("img.graph", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: t("Path on the graph") });
    const zoom = h("button.zoom", { type: "button", onclick: () => zoom.classList.toggle("near") }, image);
    fill(graph, card(t("Path on the graph"), picker, h(".scrolls", zoom)));
  }

  function drawState(now) {
    const { steps, input_tokens, output_tokens, cost } = now.usage;
    fill(actions, now.user === me.user && h("a", { href: path`#/chat/${id}` }, t("Open the conversation")), controls(now, hurry));
    fill(figures,
      figure(t("Status"), badge(now.status)),
      figure(t("Model replies"), number(steps)),
      figure(t("Tokens"), number(input_tokens + output_tokens)),
      figure(t("Cost"), dollars(cost)));
  }

  const { trouble, hurry } = live(run, signal, {
    onEvent(event) {
      turns += event.kind === "said";
      write(event);
      tell(event);
    },
    onState(now) {
      drawState(now);
      return drawGraph();
    },
  });
  drawState(run);
  const about = facts(run.agent, run.user && t("for {0}", run.user), moment(run.at), h("code", run.run));
  return [
    h("a", { href: "#/runs" }, "← ", t("Runs")),
    h("", heading(run.text || run.run, actions), about),
    trouble, figures, h(".columns", card(t("Timeline"), list, writing), graph),
  ];
}

export const run = ({ id, signal }) => load(h(".page"), () => view(id, signal));
