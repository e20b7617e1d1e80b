#!/usr/bin/env python3
"""Measures Pawl on a Spark cluster of two executors, checks every output, and rewrites the tables of docs/spark-benchmark.md.

It fails if Pawl misses a target. Name sections to run only those.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import enrich
import speed
import workload
from harness import ROOT, Run, Spark, timed

MASTER = "local-cluster[2,1,1024]"
LEAST_SPEED_UP = 2
PAWL, STREAMING = "Pawl on Spark", "Structured Streaming"


def make_home(spark: Spark, home: Path) -> None:
    """Gives both engines a Spark home of their own, since a local cluster writes there."""
    installed = next(spark.environment.glob("lib/python*/site-packages/pyspark"))
    home.mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(installed / part)
    os.environ["SPARK_HOME"] = str(home)


def pawl_on_spark(pawl: Path, folder: Path) -> Run:
    """The seconds are those of the job's closing line, which begin once the executors are there."""
    run = timed(["sh", "-c", '"$0" run job.sql --spark "$1" --spark-conf spark.ui.enabled=false 2>&1', pawl, MASTER], cwd=folder)
    seconds = re.search(r"enriched: done; .* and ([\d.]+) s ", run.stdout)
    if not seconds or "executors: 2" not in run.stdout:
        raise SystemExit(f"the job should end on two executors, and said:\n{run.stdout}")
    return Run(float(seconds[1]), run.peak_mib, run.stdout)


def measure(bench: speed.Bench, spark: Spark, shape: str, rows: int) -> dict[str, Run]:
    folder = bench.scratch / shape
    workload.make(folder, rows, shape)
    contenders = {PAWL: lambda: pawl_on_spark(bench.pawl, folder), STREAMING: lambda: spark.enrich(folder, MASTER)}
    runs = enrich.race(folder, contenders, bench.rounds)
    shutil.rmtree(folder)
    return runs


def enrichment(bench: speed.Bench) -> list[str]:
    spark, misses = Spark.find(), []
    make_home(spark, bench.scratch / "spark")
    lines = [f"| Input | {PAWL} | {STREAMING} | Pawl's rate ÷ its rate |", "|---|--:|--:|--:|"]
    for shape, full_size in enrich.SHAPES.items():
        rows = int(full_size * bench.scale)
        runs = measure(bench, spark, shape, rows)
        ours, theirs = runs[PAWL].seconds, runs[STREAMING].seconds
        lines.append(f"| {rows:,} {shape} rows | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} |")
        misses += [f"{LEAST_SPEED_UP} times the rate of {STREAMING} on {shape} rows"] * (theirs < LEAST_SPEED_UP * ours)
    method = f"Times are medians of {bench.rounds} interleaved runs." if bench.rounds > 1 else "Each time is that of one run."
    return ["\n".join(lines), method, speed.verdict(misses)]


def costs(bench: speed.Bench) -> list[str]:
    return [bench.from_ytsaurus("spark-costs")]


if __name__ == "__main__":
    sys.exit(speed.main(__doc__, {"enrichment": enrichment, "costs": costs}, ROOT / "docs/spark-benchmark.md"))
