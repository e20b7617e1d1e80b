// Draws the plan from left to right. It is laid out once, and after that only its figures change.

import { byId, html, svg } from "./dom.js";
import { about, count } from "./format.js";

const box = { height: 92, leastWidth: 140, mostWidth: 280 };
const gap = { x: 68, y: 14 };
const margin = 28;
const laneHeight = 40;

// place gives each step a column and a row. A row holds one chain of steps, so none can collide.
function place(steps) {
  const places = steps.map(() => ({ readers: [] }));
  steps.forEach((step, i) => {
    const inputs = (step.inputs ?? []).map((input) => places[input.from]);
    inputs.forEach((input) => input.readers.push(places[i]));
    places[i].column = Math.max(-1, ...inputs.map((input) => input.column)) + 1;
  });
  const columns = Math.max(...places.map((p) => p.column)) + 1;
  for (const p of places.toReversed()) p.column = Math.min(columns, ...p.readers.map((reader) => reader.column)) - 1;

  let rows = 0;
  const visit = (i) => {
    for (const { from } of steps[i].inputs ?? []) {
      if (places[from].row !== undefined) continue;
      visit(from);
      places[i].row ??= places[from].row;
    }
    places[i].first = places[i].row === undefined;
    places[i].row ??= rows++;
  };
  places.forEach((p, i) => p.readers.length || visit(i));
  return { places, columns };
}

function role({ kind, inputs }) {
  if (kind === "DeadLetters") return "letters";
  if (kind === "Write" || kind === "Result") return "sink";
  return inputs ? "operator" : "source";
}

function drawStep(step, at, width) {
  const total = html("span", { class: "total" });
  const detail = step.table && step.detail.startsWith(`${step.table} `) ? step.detail.slice(step.table.length + 1) : step.detail;
  const element = html("button", { class: `step ${role(step)}`, "aria-pressed": false },
    html("span", { class: "title" }, html("span", { class: "kind" }, step.kind), " ", step.table),
    html("span", { class: "detail" }, detail), total);
  Object.assign(element.style, { left: `${at.x}px`, top: `${at.y}px`, width: `${width}px`, height: `${box.height}px` });
  element.onclick = () => {
    const chosen = element.ariaPressed !== "true";
    for (const other of element.parentNode.querySelectorAll(".step")) other.ariaPressed = other === element && chosen;
    byId("step").hidden = !chosen;
    byId("step").textContent = `${step.kind} ${step.detail}`;
  };
  return { element, total };
}

// route leads an edge where it passes no step. Within a band it bends early if the way to its end is
// clear, and else late. To a later band it keeps to the gaps between columns, and below its own band.
function route(from, to, width) {
  const [x1, y1, x2, y2] = [from.x + width, from.y + box.height / 2, to.x - 6, to.y + box.height / 2];
  if (from.band !== to.band) {
    const [right, left] = [x1 + from.reach, to.x - 8 - from.reach];
    return { path: `M${x1},${y1}H${right}V${from.lane}H${left}V${y2}H${x2}`, x: (left + right) / 2, y: from.lane };
  }
  const bend = to.first ? x1 : to.x - gap.x;
  const middle = bend + gap.x / 2;
  const path = `M${x1},${y1}H${bend}C${middle},${y1} ${middle},${y2} ${bend + gap.x - 6},${y2}H${x2}`;
  return to.first ? { path, x: to.x - gap.x / 2, y: y2 } : { path, x: x1 + gap.x / 2, y: y1 };
}

function drawEdge(input, from, to, width) {
  const { path, x, y } = route(from, to, width);
  const rate = svg("text", { class: "rate", x, y: y - 6 });
  const element = svg("g", { class: "edge" },
    svg("path", { class: "wire", d: path }),
    svg("path", { class: "arrow", d: `M${to.x - 7},${to.y + box.height / 2 - 4}l7,4l-7,4z` }),
    rate, input.shuffled && svg("text", { x, y: y + 14 }, "shuffle"));
  return { element, rate, from: input.from };
}

// wrap cuts a plan that is wider than the page into bands, like lines of text, and sets each place's x and y.
function wrap(places, columns, room) {
  const fit = (width) => Math.max(Math.floor((width + gap.x) / (box.leastWidth + gap.x)), 1);
  const bands = columns <= fit(room) ? 1 : Math.ceil(columns / fit(room - 2 * margin));
  const [across, side] = [Math.ceil(columns / bands), bands > 1 ? margin : 0];
  const width = Math.min(Math.floor((room - 2 * side + gap.x) / across - gap.x), box.mostWidth);
  let height = 0;
  for (let band = 0; band < bands; band++) {
    const members = places.filter((p) => Math.floor(p.column / across) === band);
    const rows = [...new Set(members.map((p) => p.row))].sort((a, b) => a - b);
    for (const p of members) {
      Object.assign(p, { band, x: side + (p.column % across) * (width + gap.x), y: height + rows.indexOf(p.row) * (box.height + gap.y) });
    }
    height += rows.length * (box.height + gap.y) - gap.y;
    const leaving = members.filter((p) => p.readers.some((reader) => Math.floor(reader.column / across) > band));
    leaving.forEach((p, i) => Object.assign(p, { lane: (height += laneHeight) - laneHeight / 2, reach: margin - 10 - (i % 3) * 5 }));
    if (!leaving.length && band < bands - 1) height += gap.y;
  }
  return { width, size: { width: across * (width + gap.x) - gap.x + 2 * side, height } };
}

function layOut(element, steps) {
  const { places, columns } = place(steps);
  const { width, size } = wrap(places, columns, element.clientWidth);
  const boxes = steps.map((step, i) => drawStep(step, places[i], width));
  const edges = steps.flatMap((step, i) => (step.inputs ?? []).map((input) => drawEdge(input, places[input.from], places[i], width)));
  element.replaceChildren(html("div", {}, svg("svg", size, edges.map((edge) => edge.element)), boxes.map((b) => b.element)));
  byId("step").hidden = true;
  return { boxes, edges };
}

let drawn = {};

export function drawGraph(element, job, lately) {
  const key = `${job.name} ${job.began} ${element.clientWidth}`;
  if (drawn.key !== key) drawn = { key, ...layOut(element, job.steps) };
  drawn.boxes.forEach(({ total }, i) => (total.textContent = `${count(job.steps[i].rows)} ${job.steps[i].rows === 1 ? "row" : "rows"}`));
  for (const edge of drawn.edges) {
    const rate = lately.rate((second) => second.steps[edge.from]);
    edge.rate.textContent = `${about(rate)}/s`;
    edge.element.classList.toggle("flowing", rate > 0);
  }
}
