// Spells numbers and times.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = (n) => n.toLocaleString("en");
export const about = (n) => compact.format(n);
export const percent = (part) => `${Math.floor(part * 1000) / 10}%`;
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const unix = (time) => Date.parse(time) / 1000;

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; n >= 1000 && unit < units.length - 1; unit++) n /= 1024;
  return `${short.format(n)} ${units[unit]}`;
}

export const duration = (seconds) => (seconds < 1 ? `${short.format(seconds * 1000)} ms` : `${short.format(seconds)} s`);

export function age(seconds) {
  const s = Math.max(Math.floor(seconds), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor(s / 3600) % 24} h`;
}

export const ago = (seconds) => (seconds < 1 ? "just now" : `${age(seconds)} ago`);

export const lag = (n, unit) => (unit === "bytes" ? bytes(n) : about(n));
