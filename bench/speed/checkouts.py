"""Runs the benchmark suite of two source trees, each in new processes and with a Numba cache of its own."""

import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

SUITE = "tests/benchmarks"


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True, env=os.environ | {"GIT_OPTIONAL_LOCKS": "0"})
    if done.returncode:
        raise ValueError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def commit_of(revision: str) -> str:
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    except ValueError as error:
        raise ValueError(f"{revision!r} names no commit here ({error})") from None


def why_no_baseline(revision: str) -> str | None:
    """Code that is compared with itself always passes, so that is no baseline either."""
    try:
        commit = commit_of(revision)
    except ValueError as error:
        return f"{error}; if this is a shallow clone, `git fetch --unshallow` brings its history"
    except FileNotFoundError:
        return "git is not installed"
    if not git("diff", "--name-only", "--no-relative", commit, "--"):
        return f"{revision!r} is the very code that is to be judged; name an earlier commit"
    return None


class SuiteFailed(ValueError):
    """A tree's benchmarks did not run."""


@dataclass(frozen=True)
class Checkout:
    name: str
    commit: str
    tree: Path
    cache: Path

    @classmethod
    def working(cls, scratch: Path) -> "Checkout":
        tree = Path(git("rev-parse", "--show-toplevel").decode().strip())
        changed = "+" * bool(git("status", "--porcelain", "--untracked-files=no"))
        return cls("this checkout", commit_of("HEAD") + changed, tree, scratch / "cache-working")

    @classmethod
    def exported(cls, revision: str, scratch: Path) -> "Checkout":
        """An export, unlike a worktree, leaves no trace in the repository."""
        commit = commit_of(revision)
        top = git("rev-parse", "--show-toplevel").decode().strip()
        zipfile.ZipFile(io.BytesIO(git("-C", top, "archive", "--format=zip", commit))).extractall(scratch / commit)
        return cls(revision, commit, scratch / commit, scratch / f"cache-{commit}")

    def run(self, only: Collection[str] = (), timed: bool = True) -> dict[str, float]:
        """The median seconds of each benchmark, in one new process. An untimed run fills the cache."""
        if not (self.tree / SUITE).is_dir():
            raise SuiteFailed(f"{self.name} has no benchmarks in {SUITE}")
        environment = {"PYTHONPATH": str(self.tree), "NUMBA_CACHE_DIR": str(self.cache), "PYTHONDONTWRITEBYTECODE": "1"}
        # An outer pytest's settings, such as xdist's, would switch the measuring off.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder) / "results.json"
            command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-o", "addopts=", "--noconftest"]
            command += ["-p", "no:cacheprovider", "-p", "pytest_benchmark.plugin", f"--benchmark-storage={folder}"]
            command += [f"--benchmark-json={results}" if timed else "--benchmark-disable", *(only or [SUITE])]
            done = subprocess.run(command, cwd=self.tree, env=inherited | environment, capture_output=True, text=True)
            if done.returncode:
                last = "\n".join((done.stdout + done.stderr).strip().splitlines()[-6:])
                raise SuiteFailed(f"the benchmarks of {self.name} failed (they need the dev extra):\n{last}")
            found = json.loads(results.read_bytes() or b"{}").get("benchmarks", []) if timed else []
        return {benchmark["fullname"]: benchmark["stats"]["median"] for benchmark in found}
