// Draws the tables and lists below the charts.

import { byId, html, show } from "./dom.js";
import { about, bytes, clock, count, duration, lag, percent, plural } from "./format.js";

const shownBatches = 12;

function table(headings, rows) {
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading)))),
    html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))))));
}

function list(id, items, none, draw) {
  show(byId(id), items?.length ? draw(items) : html("p", { class: "empty" }, none));
}

function hitRate({ hits, misses }) {
  if (!hits && !misses) return "–";
  const part = hits / (hits + misses);
  return [html("meter", { value: part.toFixed(3) }), percent(part)];
}

function entry(time, tag, place, ...body) {
  return html("article", {}, html("div", {}, tag, html("b", {}, place), html("time", { class: "quiet" }, clock(time))), body);
}

export function drawLists({ sources, caches, history }) {
  list("sources", sources, "This job reads no table.", (all) =>
    table(["Table", "Lag", "Watermark"], all.map((s) => [
      s.table, s.lag ? `${lag(s.lag, s.unit)} ${s.unit === "bytes" ? "" : s.unit}` : "caught up", s.watermark ?? "–"])));

  list("caches", caches, "This job has no lookup cache.", (all) =>
    table(["Table", "Hit rate", "Misses", "Loads", "Size"], all.map((c) => [
      c.table, hitRate(c), about(c.misses), about(c.loads) + (c.failures ? ` (${about(c.failures)} failed)` : ""),
      `${about(c.entries)} ${c.full ? "rows" : "keys"}, ${bytes(c.bytes)}`])));

  list("batches", history.batches, "No batch has committed yet.", (all) =>
    table(["Batch", "At", "Read", "Written", "Dead letters", "Commit"], all.slice(-shownBatches).reverse().map((b) => [
      count(b.number), clock(b.at), count(b.read), count(b.written), count(b.deadLetters), duration(b.committing)])));

  list("aborts", history.aborts, "No batch has been aborted.", (all) =>
    all.toReversed().map((a) => entry(a.at,
      html("span", { class: `pill ${a.reason === "fatal" ? "failed" : "retrying"}` }, a.reason.replace("_", " ")),
      (a.batch ? `Batch ${count(a.batch)}` : "Between batches") + (a.times > 1 ? `, ${plural(a.times, "time")}` : ""),
      html("p", {}, a.message))));

  list("letters", history.letters, "No record has been set aside.", (all) =>
    all.toReversed().map((l) => entry(l.at, null, l.split ? `${l.split}, ${l.unit} ${l.position}` : "A computed row",
      html("p", {}, l.reason), l.record && html("code", {}, l.record))));
}
