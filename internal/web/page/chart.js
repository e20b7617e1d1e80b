// Draws lines over time. A chart's legend gives the values under the pointer, or else the latest.

import { html, svg } from "./dom.js";
import { clock } from "./format.js";

const height = 132;
const margin = { top: 8, right: 6, bottom: 20, left: 52 };

// roundUp returns an axis's top, whose half is a round number too.
function roundUp(value, base) {
  const unit = base ** Math.floor(Math.log(value) / Math.log(base));
  const power = unit * 10 ** Math.floor(Math.log10(value / unit));
  return [1, 2, 3, 4, 6, 8, 10].find((n) => n * power >= value) * power;
}

function frame({ timeline, spell }, top, x, y) {
  const { from, to } = timeline;
  const levels = [0, top / 2, top].flatMap((level) => [
    svg("line", { class: "grid", x1: x(from), x2: x(to), y1: y(level), y2: y(level) }),
    svg("text", { x: margin.left - 8, y: y(level) + 4, "text-anchor": "end" }, spell(level)),
  ]);
  const times = ["start", "middle", "end"].map((anchor, i) => {
    const time = from + ((to - from) * i) / 2;
    return svg("text", { x: x(time), y: height - 3, "text-anchor": anchor }, clock(time * 1000));
  });
  const aborts = timeline.periods.filter((period) => period.aborts).map(({ to }) =>
    svg("path", { class: "abort", d: `M${x(to)},${y(0) - 6}l4,6h-8z` }));
  return [...levels, ...times, ...aborts];
}

function curve(line, index, periods, x, y) {
  const points = periods.filter((period) => line.value(period) !== null).map((period) => [x(period.to), y(line.value(period))]);
  if (!points.length) return null;
  const [first, last] = [points[0], points.at(-1)];
  return svg("g", { class: `series-${index % 4}` },
    index === 0 && svg("path", { class: "area", d: `M${first[0]},${y(0)}L${points.join("L")}V${y(0)}z` }),
    svg("path", { class: "line", d: `M${points.join("L")}` }),
    svg("circle", { cx: last[0], cy: last[1], r: 2.5 }));
}

function legend({ lines, spell }, period, pointed) {
  const keys = lines.map((line, index) => {
    const value = period ? line.value(period) : null;
    return html("span", { class: `key series-${index % 4}` }, line.name, html("b", {}, value === null ? "–" : spell(value)));
  });
  const aborts = pointed && period.aborts > 0 && `, ${period.aborts} aborted`;
  return html("div", { class: "legend" }, keys, pointed && html("span", { class: "quiet" }, clock(period.to * 1000), aborts));
}

// pointers holds where the pointer is in each chart that it is over.
const pointers = new Map();

// drawChart takes { timeline, lines: [{ name, value(period) }], spell(value), least, base }.
export function drawChart(element, chart) {
  const { from, to, periods } = chart.timeline;
  const width = element.clientWidth;
  const values = chart.lines.flatMap((line) => periods.map((period) => line.value(period) ?? 0));
  const top = roundUp(Math.max(chart.least, ...values), chart.base ?? 10);
  const x = (time) => margin.left + ((time - from) / (to - from)) * (width - margin.left - margin.right);
  const y = (value) => margin.top + (1 - value / top) * (height - margin.top - margin.bottom);

  const distance = (period) => Math.abs(x(period.to) - pointers.get(element));
  const pointed = pointers.has(element) && periods.toSorted((a, b) => distance(a) - distance(b))[0];
  element.replaceChildren(
    svg("svg", { width, height, "aria-hidden": true },
      frame(chart, top, x, y),
      chart.lines.map((line, index) => curve(line, index, periods, x, y)),
      pointed && svg("line", { class: "cursor", x1: x(pointed.to), x2: x(pointed.to), y1: y(0), y2: y(top) })),
    legend(chart, pointed || periods.at(-1), pointed));

  element.onpointermove = (event) => {
    pointers.set(element, event.clientX - element.getBoundingClientRect().left);
    drawChart(element, chart);
  };
  element.onpointerleave = () => {
    pointers.delete(element);
    drawChart(element, chart);
  };
}
