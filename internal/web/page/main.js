// Asks for the view each second, and draws it.

import { drawChart } from "./chart.js";
import { byId, html, show } from "./dom.js";
import { about, age, ago, bytes, count, duration, lag, plural, unix } from "./format.js";
import { drawGraph } from "./graph.js";
import { drawLists } from "./lists.js";
import { lately, timeline } from "./series.js";

function drawHeading(job, now) {
  document.title = `${job.name}: ${job.state} · Pawl`;
  show(byId("name"), job.name);
  show(byId("state"), html("span", { class: `pill ${job.state}` }, job.state));
  show(byId("summary"), [
    job.ended ? `ran for ${age(unix(job.ended) - unix(job.began))}` : `up ${age(now - unix(job.began))}`,
    plural(job.workers, "worker"),
    job.committedAt ? `batch ${count(job.batch)} committed ${ago(now - unix(job.committedAt))}` : "no commit yet",
  ].join(" · "));
  byId("problem").hidden = !job.problem;
  const lead = job.state === "failed" ? "Failed: " : `Failing for ${age(now - unix(job.failingSince))}: `;
  show(byId("problem"), html("b", {}, lead), job.problem);
}

// mainLag picks the sources whose lags can be added up: those that count records, if there are any.
function mainLag(job) {
  const sources = (job.sources ?? []).map((source, index) => ({ ...source, index }));
  const unit = sources.some((source) => source.unit !== "bytes") ? "records" : "bytes";
  return { unit, sources: sources.filter((source) => source.unit === unit) };
}

function drawTiles(job, recent) {
  const tile = (name, value, note, alarming) =>
    html("div", alarming ? { class: "alarming" } : {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "quiet" }, note));
  const rate = (value) => [about(recent.rate(value)), html("small", {}, " /s")];
  const { unit, sources } = mainLag(job);
  const aborts = Object.values(job.aborts).reduce((a, b) => a + b);
  const commit = recent.meanCommit ?? job.history.batches?.at(-1).committing;
  show(byId("tiles"),
    tile("Rows in", rate((second) => second.read), `${count(job.read)} in all`),
    tile("Rows out", rate((second) => second.written), `${count(job.written)} in all`),
    tile("Lag", lag(sources.reduce((total, source) => total + source.lag, 0), unit), unit === "bytes" ? "left to read" : "records to read"),
    tile("Commit", commit === undefined ? "–" : duration(commit), plural(job.commits.count, "batch", "batches")),
    tile("State", bytes(job.stateBytes), "as stored"),
    tile("Aborts", count(aborts), "in this run", aborts > 0),
    tile("Dead letters", count(job.deadLetters), job.late ? plural(job.late, "late row") : "in this run", job.deadLetters > 0));
}

function drawCharts(job, timeline) {
  drawChart(byId("throughput"), {
    timeline, spell: about, least: 2,
    lines: [{ name: "Read", value: (p) => p.rate((s) => s.read) }, { name: "Written", value: (p) => p.rate((s) => s.written) }],
  });
  const { unit, sources } = mainLag(job);
  show(byId("lag-unit"), `the most ${unit} left to read`);
  drawChart(byId("lag"), {
    timeline, spell: (n) => lag(n, unit), least: 10, base: unit === "bytes" ? 1024 : 10,
    lines: sources.map((source) => ({ name: source.table, value: (p) => p.peakLag(source.index) })),
  });
  drawChart(byId("commit"), {
    timeline, spell: duration, least: 0.002,
    lines: [{ name: "Mean", value: (p) => p.meanCommit }, { name: "Slowest", value: (p) => p.slowestCommit }],
  });
}

function draw({ version, now, tabs, job }) {
  show(byId("version"), version);
  show(byId("tabs"), (tabs ?? []).map(({ name, state }) =>
    html("a", { href: `#${new URLSearchParams({ job: name })}`, class: state, title: state, "aria-current": name === job.name }, name)));
  byId("nothing").hidden = !!job;
  byId("job").hidden = !job;
  if (!job) return;
  const recent = lately(job, unix(now));
  drawHeading(job, unix(now));
  drawTiles(job, recent);
  drawGraph(byId("graph"), job, recent);
  drawCharts(job, timeline(job, unix(now)));
  drawLists(job);
}

let view;

async function refresh() {
  const asked = location.hash;
  const next = await fetch(`page/view.json?${asked.slice(1)}`, { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  byId("offline").hidden = !!next;
  document.body.classList.toggle("offline", !next);
  if (next && asked === location.hash) draw((view = next));
}

async function poll() {
  try {
    if (!view || (byId("pause").ariaPressed !== "true" && !document.hidden)) await refresh();
  } finally {
    setTimeout(poll, 1000);
  }
}

byId("pause").onclick = ({ target }) => (target.ariaPressed = target.ariaPressed !== "true");
addEventListener("hashchange", refresh);
addEventListener("resize", () => view && draw(view));
poll();
