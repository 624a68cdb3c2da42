// A plot by day. It stretches to its card, and its figures are also given as a table.

import { h } from "./dom.js";
import { card, folded, table } from "./parts.js";
import { day, t } from "./words.js";

function roundUp(top, unit) {
  const power = unit * 10 ** Math.floor(Math.log10(top / unit));
  return [1, 2, 4, 6, 8, 10].map((it) => it * power).find((it) => it >= top);
}

/** `series` maps each field of a day's figures to its name. Bars overlap, so each must be part of the one before. */
export function plot(days, { title, series, format, bars, top, unit = () => 1 }) {
  const fields = Object.keys(series);
  const values = (field) => days.map((it) => it.stats?.[field] ?? null);
  const known = days.filter((it) => fields.some((field) => it.stats?.[field] != null));
  if (!known.length) return null;
  const most = Math.max(bars ? 2 : 0, ...fields.flatMap(values)) || 1;
  top ??= roundUp(most, unit(most));
  const y = (it) => 100 - (100 * it) / top;
  const shape = (field, n) => {
    const points = values(field).flatMap((it, i) => (it === null ? [] : [[i + 0.5, y(it)]]));
    const draw = (kind, parts) => h(`path.${kind}.series${fields.length - n}`, { d: parts.join("") });
    return bars
      ? draw("column", points.map(([x, end]) => `M${x - 0.35} 100V${end}h.7V100z`))
      : [draw("curve", points.map((it, i) => `${i ? "L" : "M"}${it}`)), draw("dots", points.map((it) => `M${it}h0`))];
  };
  const cells = (it) => [day(it.day), ...fields.map((field) => format(it.stats?.[field]))];
  const frame = { viewBox: `0 0 ${days.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": title };
  return card(title,
    h(".legend", fields.map((it, n) => h(`small.series${fields.length - n}`, series[it]))),
    h(".plot",
      h(".ticks", [top, top / 2, 0].map((it) => h("small", format(it)))),
      h(".area", h("svg", frame, h("path.grid", { d: [0, 50, 100].map((it) => `M0 ${it}H${days.length}`).join("") }), fields.map(shape)),
        h(".hover", days.map((it) => h("span", { title: cells(it).join(" · ") })))),
      h(".spread", [days[0], days.at(-1)].map((it) => h("small", day(it.day))))),
    folded(t("As a table"), table([t("Day"), ...Object.values(series)], known.map(cells))));
}
