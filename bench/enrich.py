"""The enrichment workload on Pawl, Flink and Spark, in turns, with every output checked."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import workload
from harness import Flink, Run, Spark, cores, timed

SHAPES = {"wide": 1_000_000, "narrow": 4_000_000}
LEAST_SPEED_UP = {"Flink": 8, "Spark": 5}
MOST_OVER_COPY = 1.25
LEAST_SCALING = 1.7
MOST_MIB = 256

PAWL, ONE_WORKER, COPY = "Pawl", "Pawl, 1 worker", "Copy with a sync"


class Checker:
    """Checks outputs in full, unless one has the very lines of an output that passed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.passed: set[int] = set()

    def check(self, out: Path) -> None:
        digest = 0
        for path in workload.visible_files(out):
            with open(path, "rb") as lines:
                digest += sum(map(hash, lines))
        if digest not in self.passed:
            timed([sys.executable, workload.__file__, "check", self.folder, out])
            self.passed.add(digest)


def race(folder: Path, contenders: dict[str, Callable[[], Run]], rounds: int) -> dict[str, Run]:
    """Returns each contender's median time and highest peak."""
    out, checker = folder / "out", Checker(folder)
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            os.sync()
            timed(["sh", "-c", "cat orders/* >/dev/null"], cwd=folder)  # everyone reads from the page cache
            runs[name].append(contender())
            if name != COPY:
                checker.check(out)
            shutil.rmtree(out)
            shutil.rmtree(folder / "checkpoint", ignore_errors=True)
            print(f"{folder.name}, {name}: {runs[name][-1].seconds:.2f} s", file=sys.stderr)
    return {name: Run(median(r.seconds for r in rs), max(r.peak_mib for r in rs), "") for name, rs in runs.items()}


def measure(scratch: Path, pawl: Path, shape: str, rows: int, rounds: int) -> dict[str, Run]:
    folder, flink, spark = scratch / shape, Flink.find(), Spark.find()
    job = folder / "job.sql"
    workload.make(folder, rows, shape)
    contenders: dict[str, Callable[[], Run]] = {
        PAWL: lambda: timed([pawl, "run", job], cwd=folder),
        ONE_WORKER: lambda: timed([pawl, "run", job, "--parallelism", "1"], cwd=folder, env={"GOMAXPROCS": "1"}),
        COPY: lambda: timed(["sh", "-c", "mkdir out && cat orders/* >out/copy && sync out/copy"], cwd=folder),
        "Flink": lambda: flink.job(job, cores()),
        "Spark": lambda: spark.enrich(folder, f"local[{cores()}]"),
    }
    runs = race(folder, contenders, rounds)
    shutil.rmtree(folder)
    return runs


def missed(shape: str, runs: dict[str, Run]) -> list[str]:
    ours = runs[PAWL]
    at_disk_limit = shape == "wide" and ours.seconds <= MOST_OVER_COPY * runs[COPY].seconds
    targets = {f"{least} times {peer}'s rate": runs[peer].seconds >= least * ours.seconds for peer, least in LEAST_SPEED_UP.items()}
    targets[f"{LEAST_SCALING} times one worker's rate"] = runs[ONE_WORKER].seconds >= LEAST_SCALING * ours.seconds
    misses = [target for target, met in targets.items() if not met and not at_disk_limit]
    misses += [f"under {MOST_MIB} MiB"] * (ours.peak_mib >= MOST_MIB)
    return [f"{miss} on {shape} rows" for miss in misses]


def table(results: dict[str, dict[str, Run]]) -> str:
    lines = ["| Input | Engine | Time | Time ÷ Pawl's | Peak memory |", "|---|---|--:|--:|--:|"]
    for label, runs in results.items():
        for name, run in runs.items():
            peak = "" if name == COPY else f"{run.peak_mib:,.0f} MiB"
            lines.append(f"| {label * (name == PAWL)} | {name} | {run.seconds:.2f} s | {run.seconds / runs[PAWL].seconds:.2f} | {peak} |")
    return "\n".join(lines)
