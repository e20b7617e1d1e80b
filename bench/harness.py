"""What the benchmarks share: a built binary, the peers, and timed processes."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pawl-test"
FLINK_PACKAGE = "apache-flink-libraries=2.2.0"
SPARK_PACKAGES = ["python=3.11", "pyspark=4.1.2"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    stdout: str


def timed(command: list[str | Path], cwd: Path | None = None, env: dict[str, str] | None = None) -> Run:
    """Runs a command to its end, and fails if it does."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}), stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} exited {process.returncode}:\n{out.read()[-2000:]}{err.read()[-2000:]}")
        return Run(seconds, usage.ru_maxrss / 1024, out.read())


def build_pawl(folder: Path) -> Path:
    binary = folder / "pawl"
    timed(["go", "build", "-o", binary, "./cmd/pawl"], cwd=ROOT, env={"CGO_ENABLED": "0"})
    return binary


@dataclass(frozen=True)
class Flink:
    """Real Flink, through the runner's run.sh."""

    runner: Path
    lib: Path

    @staticmethod
    def find() -> "Flink":
        """Takes the runner from FLINK_RUNNER and the jars from FLINK_LIB, or installs the jars."""
        runner = Path(os.environ.get("FLINK_RUNNER", ROOT.parent / "shared/flink/run.sh"))
        if not runner.exists():
            raise SystemExit(f"no Flink runner at {runner}: set FLINK_RUNNER")
        lib = Path(os.environ.get("FLINK_LIB", CACHE / "flink/pyflink/lib"))
        if "FLINK_LIB" not in os.environ and not lib.exists():
            timed(["micromamba", "create", "-y", "-p", CACHE / "flink", "-c", "conda-forge", "--no-deps", FLINK_PACKAGE])
        return Flink(runner, lib)

    def job(self, script: Path, parallelism: int) -> Run:
        """Runs a script. The seconds are the job's alone, without the start of the JVM and the cluster."""
        run = timed([self.runner, "job", script, str(parallelism)], env={"FLINK_LIB": str(self.lib)})
        return Run(float(run.stdout.split()[-1]), run.peak_mib, run.stdout)


@dataclass(frozen=True)
class Spark:
    """Real Spark, from a conda environment."""

    environment: Path

    @staticmethod
    def find() -> "Spark":
        environment = CACHE / "pyspark"
        if not environment.exists():
            timed(["micromamba", "create", "-y", "-p", environment, "-c", "conda-forge", *SPARK_PACKAGES])
        return Spark(environment)

    def enrich(self, folder: Path, master: str) -> Run:
        """Runs the workload on Structured Streaming. The seconds are the query's alone."""
        # Through spark-submit the JVM is our own child, so that its peak memory is seen.
        submit: list[str | Path] = [self.environment / "bin/spark-submit", "--driver-memory", "4g"]
        env = {"PATH": f"{self.environment / 'bin'}{os.pathsep}{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
        run = timed([*submit, ROOT / "bench/spark_enrich.py", folder, master], cwd=folder, env=env)
        return Run(float(run.stdout.split()[-1]), run.peak_mib, run.stdout)


def cores() -> int:
    return len(os.sched_getaffinity(0))
