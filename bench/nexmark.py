#!/usr/bin/env python3
"""Runs the Nexmark queries on Pawl and on Flink, in turns, and checks that every pair of outputs has the same rows.

Prints the table of docs/performance.md, and fails if Pawl misses a target. docs/nexmark.md has the method.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from string import Template

from harness import ROOT, Flink, build_pawl, cores, timed

EVENTS = 1_000_000
ROUNDS = 2
LEAST_MEAN_SPEED_UP = 3

SOURCES = ROOT / "bench/nexmark"
FORMATS = {"rows": "json", "changes": "debezium-json", "csv": "csv"}

# Pawl gets the memory that the runner gives Flink's heap.
PAWL_SETTINGS = {"pawl.memory": "3 gb"}

# The runner itself turns on object reuse, and exactly-once checkpoints every 10 s. State is on the heap.
FLINK_SETTINGS = {
    "table.dml-sync": "true",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2 s",
    "table.exec.mini-batch.size": "50000",
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
}

# It helps some distinct counts and slows others, so every other round has it.
FLINK_SPLIT = "table.optimizer.distinct-agg.split.enabled"

# Flink's own log says when a job's tasks run and when it ends.
FLINK_LOG = """
rootLogger.level = OFF
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d{UNIX_MILLIS} %m%n
logger.jobs.name = org.apache.flink.runtime.executiongraph.ExecutionGraph
logger.jobs.level = INFO
logger.jobs.appenderRef.out.ref = out
"""


@dataclass(frozen=True)
class Query:
    name: str
    title: str
    sql: str


@dataclass(frozen=True)
class Result:
    """A query's final rows, and each engine's fastest run in seconds."""

    query: Query
    rows: int
    pawl: float
    flink: float

    @property
    def speed_up(self) -> float:
        return self.flink / self.pawl


def all_queries() -> list[Query]:
    parts = re.split(r"^-- (q\d+): (.*)\n", (SOURCES / "queries.sql").read_text(), flags=re.MULTILINE)
    return [Query(*parts[i : i + 3]) for i in range(1, len(parts), 3)]


def quoted(text: str | Path) -> str:
    return str(text).replace("'", "''")


def setting(settings: dict[str, str]) -> str:
    return "".join(f"SET '{key}' = '{quoted(value)}';\n" for key, value in settings.items())


@dataclass(frozen=True)
class Workload:
    """The input, and a place for outputs. With `discard`, the sinks are blackholes."""

    folder: Path
    discard: bool = False

    @property
    def tool(self) -> Path:
        return self.folder / "nexmark"

    def prepare(self, events: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        timed(["go", "build", "-o", self.tool, "./bench/nexmark"], cwd=ROOT, env={"CGO_ENABLED": "0"})
        timed([self.tool, "generate", self.folder, str(events), str(cores())])

    def tables(self) -> str:
        return Template((SOURCES / "tables.sql").read_text()).substitute(input=quoted(self.folder))

    def statement(self, query: Query, out: Path) -> str:
        files = f"'connector' = 'filesystem', 'path' = '{quoted(out)}', 'format' = "
        sinks = {key: "'connector' = 'blackhole'" if self.discard else f"{files}'{name}'" for key, name in FORMATS.items()}
        return Template(query.sql).substitute(sinks, out=out.name)

    def pawl_script(self, query: Query) -> Path:
        """Writes a job into a new folder, in which its output is `out`."""
        script = Path(tempfile.mkdtemp(prefix=query.name + "-", dir=self.folder), "job.sql")
        script.write_text(setting(PAWL_SETTINGS) + self.tables() + self.statement(query, script.parent / "out"))
        return script

    def digest(self, out: Path) -> str:
        return "0" if self.discard else timed([self.tool, "digest", out]).stdout.strip()

    def run_pawl(self, pawl: Path, query: Query) -> tuple[float, str]:
        """Returns the seconds of the whole process, and the digest of its output."""
        script = self.pawl_script(query)
        os.sync()
        result = timed([pawl, "run", script], cwd=script.parent).seconds, self.digest(script.parent / "out")
        shutil.rmtree(script.parent)
        return result

    def run_flink(self, flink: Flink, rounds: list[list[Query]]) -> Generator[tuple[float, str], None, None]:
        """Runs rounds of queries in one JVM, which is frozen while the caller has a result.

        A job's seconds begin when its last task is running, so planning, deployment and code generation are left out.
        """
        settings = FLINK_SETTINGS | {"execution.checkpointing.dir": (self.folder / "checkpoints").as_uri()}
        statements = [setting(settings), self.tables()]
        outs: list[Path] = []
        for number, queries in enumerate(rounds):
            statements.append(setting({FLINK_SPLIT: str(number % 2 == 0).lower()}))
            for query in queries:
                outs.append(self.folder / f"{query.name}_{number}")
                statements.append(self.statement(query, outs[-1]))
        script, log = self.folder / "flink.sql", self.folder / "log4j2.properties"
        script.write_text("".join(statements))
        log.write_text(FLINK_LOG)
        command: list[str | Path] = [flink.runner, "job", script, str(cores())]
        env = os.environ | {"FLINK_LIB": str(flink.lib), "LOG4J_CONFIGURATION_FILE": str(log)}
        last_lines: deque[str] = deque(maxlen=60)
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as jvm:
            try:
                began = 0
                for line in jvm.stdout or ():
                    if not line.startswith("\t"):
                        last_lines.append(line)
                    if "switched from INITIALIZING to RUNNING" in line:
                        began = max(began, int(line.split()[0]))
                    elif "switched from state RUNNING to FINISHED" in line:
                        jvm.send_signal(signal.SIGSTOP)
                        out = outs.pop(0)
                        digest = self.digest(out)
                        shutil.rmtree(out, ignore_errors=True)
                        yield (int(line.split()[0]) - began) / 1000, digest
                        os.sync()
                        began = time.time_ns() // 1_000_000  # should the next job have begun, its frozen time must not count
                        jvm.send_signal(signal.SIGCONT)
            except BaseException:
                jvm.kill()
                raise
        if outs:
            raise SystemExit(f"Flink failed in {outs[0].name}:\n{''.join(last_lines)}")


def measure(workload: Workload, pawl: Path, flink: Flink, events: int = EVENTS, rounds: int = ROUNDS, only: str = "") -> list[Result]:
    """Makes the input and runs the queries: all, or those that `only` lists with commas. It fails if two outputs differ."""
    queries = [query for query in all_queries() if not only or query.name in only.split(",")]
    if not queries:
        raise SystemExit(f"no query is named in {only!r}: write, for example, q0,q13")
    workload.prepare(events)
    best: dict[Query, Result] = {}
    with closing(workload.run_flink(flink, [queries[:1], *[queries] * rounds])) as flink_runs:
        next(flink_runs)  # it only warms the JVM up
        for query, (theirs, expected) in zip(queries * rounds, flink_runs, strict=True):
            ours, digest = workload.run_pawl(pawl, query)
            print(f"{query.name}: Pawl {ours:.2f} s, Flink {theirs:.2f} s", file=sys.stderr)
            if digest != expected:
                raise SystemExit(f"{query.name}: the count and hash of Pawl's rows are {digest}, and of Flink's {expected}")
            if query in best:
                ours, theirs = min(ours, best[query].pawl), min(theirs, best[query].flink)
            best[query] = Result(query, int(digest.split()[0]), ours, theirs)
    return list(best.values())


def mean_speed_up(results: list[Result]) -> float:
    return geometric_mean(r.speed_up for r in results)


def table(results: list[Result]) -> str:
    lines = ["| Query | Work | Final rows | Pawl | Flink | Flink ÷ Pawl |", "|---|---|---|---|---|---|"]
    for r in results:
        lines.append(f"| {r.query.name} | {r.query.title} | {r.rows:,} | {r.pawl:.2f} s | {r.flink:.2f} s | {r.speed_up:.1f} |")
    ours, theirs = geometric_mean(r.pawl for r in results), geometric_mean(r.flink for r in results)
    return "\n".join([*lines, f"| All | Geometric mean | | {ours:.2f} s | {theirs:.2f} s | {mean_speed_up(results):.1f} |"])


def missed(results: list[Result]) -> list[str]:
    slower = [f"{r.query.name} is slower than on Flink" for r in results if r.speed_up < 1]
    return slower + [f"the mean is under {LEAST_MEAN_SPEED_UP} times Flink's rate"] * (mean_speed_up(results) < LEAST_MEAN_SPEED_UP)


def profile(workload: Workload, events: int, path: Path) -> None:
    """Runs every query once on Pawl alone, and writes one CPU profile of them all."""
    workload.prepare(events)
    timed([workload.tool, "profile", path.resolve(), *map(workload.pawl_script, all_queries())])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=EVENTS)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--only", default="", metavar="q0,q13", help="run just these queries")
    parser.add_argument("--blackhole", action="store_true", help="discard the output, which then cannot be checked")
    parser.add_argument("--profile", type=Path, metavar="FILE", help="write a CPU profile of Pawl on all queries, and do not compare")
    parser.add_argument("--dir", type=Path, help="where to work; it needs 3 GB for each million events, on the disk to be measured")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.dir) as scratch:
        workload = Workload(Path(scratch).resolve(), args.blackhole)
        if args.profile:
            profile(workload, args.events, args.profile)
            return 0
        results = measure(workload, build_pawl(workload.folder), Flink.find(), args.events, args.rounds, args.only)
    print(table(results))
    for miss in missed(results):
        print("missed:", miss, file=sys.stderr)
    return int(bool(missed(results)))


if __name__ == "__main__":
    sys.exit(main())
