// Turns a job's history of seconds into rates and the points of charts.

import { unix } from "./format.js";

const rateSeconds = 5;
const points = 60;

const sum = (seconds, value) => seconds.reduce((total, second) => total + value(second), 0);

// A period is a run of seconds, from one up to another, and the part of it in which the job ran.
class Period {
  constructor(job, from, to) {
    const all = job.history.seconds ?? [];
    this.to = to;
    this.seconds = all.filter((second) => from <= second.unix && second.unix < to);
    this.latest = all.findLast((second) => second.unix < to);
    this.length = Math.min(to, job.ended ? unix(job.ended) : to) - Math.max(from, unix(job.began));
  }

  rate(value) {
    return this.length > 0 ? sum(this.seconds, value) / this.length : 0;
  }

  peakLag(source) {
    return this.latest ? Math.max(this.latest.lags[source], ...this.seconds.map((second) => second.peaks[source])) : null;
  }

  get aborts() {
    return sum(this.seconds, (second) => second.aborts);
  }

  get meanCommit() {
    const batches = sum(this.seconds, (second) => second.batches);
    return batches ? sum(this.seconds, (second) => second.committing) / batches : null;
  }

  get slowestCommit() {
    return Math.max(0, ...this.seconds.map((second) => second.slowest)) || null;
  }
}

// lately is the last few whole seconds, over which the page's rates are taken.
export function lately(job, now) {
  const to = Math.floor(now);
  return new Period(job, job.ended ? to : to - rateSeconds, to);
}

// timeline cuts the last minutes into periods, whose edges stay put from one drawing to the next.
export function timeline(job, now) {
  const last = job.ended ? unix(job.ended) : now;
  const step = [1, 2, 5].find((seconds) => seconds * points >= last - unix(job.began)) ?? 10;
  const to = (job.ended ? Math.floor(last / step) + 1 : Math.floor(last / step)) * step;
  const periods = [];
  for (let end = to - (points - 1) * step; end <= to; end += step) {
    const period = new Period(job, end - step, end);
    if (period.length > 0 && (job.ended || period.length >= step / 2)) periods.push(period);
  }
  return { from: to - points * step, to, periods };
}
