// Draws the plan from left to right. It is laid out once, and after that only its figures change.

import { byId, html, svg } from "./dom.js";
import { about, count } from "./format.js";

const box = { height: 92, leastWidth: 140, mostWidth: 250 };
const gap = { x: 68, y: 14 };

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
  return { places, columns, rows };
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

// drawEdge bends where it passes no step: early if the way to its end is clear, and else late.
function drawEdge(input, from, to, width) {
  const [x1, y1, x2, y2] = [from.x + width, from.y + box.height / 2, to.x - 6, to.y + box.height / 2];
  const bend = to.first ? x1 : to.x - gap.x;
  const middle = bend + gap.x / 2;
  const label = { x: to.first ? to.x - gap.x / 2 : x1 + gap.x / 2, y: to.first ? y2 : y1 };
  const rate = svg("text", { class: "rate", x: label.x, y: label.y - 8 });
  const element = svg("g", { class: "edge" },
    svg("path", { class: "wire", d: `M${x1},${y1}H${bend}C${middle},${y1} ${middle},${y2} ${bend + gap.x - 6},${y2}H${x2}` }),
    svg("path", { class: "arrow", d: `M${x2 - 1},${y2 - 4}l7,4l-7,4z` }),
    rate, input.shuffled && svg("text", { x: label.x, y: label.y + 16 }, "shuffle"));
  return { element, rate, from: input.from };
}

function layOut(element, steps) {
  const { places, columns, rows } = place(steps);
  const fitting = Math.floor((element.clientWidth + gap.x) / columns - gap.x);
  const width = Math.min(Math.max(fitting, box.leastWidth), box.mostWidth);
  for (const p of places) Object.assign(p, { x: p.column * (width + gap.x), y: p.row * (box.height + gap.y) });
  const boxes = steps.map((step, i) => drawStep(step, places[i], width));
  const edges = steps.flatMap((step, i) => (step.inputs ?? []).map((input) => drawEdge(input, places[input.from], places[i], width)));
  const size = { width: columns * (width + gap.x) - gap.x, height: rows * (box.height + gap.y) - gap.y };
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
