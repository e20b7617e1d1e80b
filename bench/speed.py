#!/usr/bin/env python3
"""Runs Pawl beside its peers, checks every output, and rewrites the tables and charts of docs/performance.md.

It fails if Pawl misses a target. Name sections to run only those.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import chart
import enrich
import nexmark
from harness import ROOT, Flink, build_pawl, timed

MISSED = "**Missed:**"


@dataclass(frozen=True)
class Bench:
    scratch: Path
    pawl: Path
    page: Path
    scale: float
    rounds: int

    def picture(self, name: str, title: str, svg: str) -> str:
        path = self.page.with_suffix("") / f"{name}.svg"
        path.parent.mkdir(exist_ok=True)
        path.write_text(svg)
        return f"![{title}]({path.relative_to(self.page.parent)})"

    def enrichment(self) -> list[str]:
        results, misses = {}, []
        for shape, full_size in enrich.SHAPES.items():
            rows = int(full_size * self.scale)
            runs = results[f"{rows:,} {shape} rows"] = enrich.measure(self.scratch, self.pawl, shape, rows, self.rounds)
            misses += enrich.missed(shape, runs)
        seconds = {label: {name: run.seconds for name, run in runs.items()} for label, runs in results.items()}
        svg = chart.bars(seconds, " s", {enrich.PAWL, enrich.ONE_WORKER})
        return [enrich.table(results), verdict(misses), self.picture("enrichment", "Seconds to enrich each input", svg)]

    def nexmark(self) -> list[str]:
        workload = nexmark.Workload(self.scratch / "nexmark")
        results = nexmark.measure(workload, self.pawl, Flink.find(), int(nexmark.EVENTS * self.scale))
        title, speed_ups = "Pawl's rate, in multiples of Flink's", {r.query.name: r.speed_up for r in results}
        svg = chart.bars({title: speed_ups}, "×", set(speed_ups))
        return [nexmark.table(results), verdict(nexmark.missed(results)), self.picture("nexmark", title, svg)]

    def from_ytsaurus(self, section: str) -> str:
        flags = [f"-dir={self.scratch}", "-page=", f"-scale={self.scale}", f"-rounds={self.rounds}"]
        return timed(["go", "run", "./bench/ytsaurus", *flags, section], cwd=ROOT).stdout.strip()

    def ytsaurus(self) -> list[str]:
        return [self.from_ytsaurus("bare")]

    def response(self) -> list[str]:
        flags = [f"-pawl={self.pawl}", f"-seconds={max(int(20 * self.scale), 1)}"]
        start = median(timed([self.pawl, "sql", "-e", "SELECT 1"], cwd=self.scratch).seconds for _ in range(21))
        table = timed(["go", "run", "./bench/response", *flags], cwd=ROOT).stdout.strip()
        return [table, f"`pawl sql -e 'SELECT 1'` takes {1000 * start:.0f} ms."]


Sections = dict[str, Callable[[Bench], list[str]]]

SECTIONS: Sections = {
    "enrichment": Bench.enrichment,
    "nexmark": Bench.nexmark,
    "ytsaurus": Bench.ytsaurus,
    "response": Bench.response,
}


def verdict(misses: list[str]) -> str:
    return f"{MISSED} {'; '.join(misses)}." if misses else ""


def around(page: Path, section: str) -> tuple[str, str]:
    """Returns the page before and after a section's results."""
    found = re.fullmatch(f"(.*<!-- begin {section} -->\n).*(<!-- end {section} -->.*)", page.read_text(), re.DOTALL)
    if not found:
        raise SystemExit(f"{page} has no place marked for {section}")
    return found[1], found[2]


def main(description: str, known: Sections, page: Path) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a factor for the number of rows and the length of runs")
    parser.add_argument("--page", type=Path, default=page)
    parser.add_argument("--dir", type=Path, help="where to work; it needs 8 GB on the disk to be measured")
    args = parser.parse_args()
    sections, missed = args.sections or list(known), False
    for section in sections:
        around(args.page, section)  # before minutes are spent
    with tempfile.TemporaryDirectory(dir=args.dir) as scratch:
        folder = Path(scratch).resolve()
        bench = Bench(folder, build_pawl(folder), args.page, args.scale, args.rounds)
        for section in sections:
            text = "".join(f"{part}\n\n" for part in known[section](bench) if part)
            print(text, end="", flush=True)
            before, after = around(args.page, section)
            args.page.write_text(f"{before}\n{text}{after}")
            missed |= MISSED in text
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(__doc__, SECTIONS, ROOT / "docs/performance.md"))
