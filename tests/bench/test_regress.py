import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.speed.comparison import compare
from bench.speed.history import Run

# Its clock is a counter, so that no test depends on the machine's speed.
SUITE = """
import itertools, os, pytest
from costs import COSTS

@pytest.mark.parametrize("name", COSTS)
def test_speed(benchmark, name):
    ticks = itertools.count(step=COSTS[name] * (1 + os.getpid() % 97 / 1e4))
    benchmark._timer = lambda: next(ticks)
    benchmark.pedantic(int, rounds=3)
"""


def machine(seed, noise=0.03, **costs):
    """Each cost is a number, or a list with one for each process."""
    rng, turns = np.random.default_rng(seed), iter(range(100))

    def run(only):
        turn = next(turns)
        now = {name: cost[turn] if isinstance(cost, list) else cost for name, cost in costs.items()}
        return {name: cost * rng.lognormal(0, noise) for name, cost in now.items() if not only or name in only}

    return run


def findings(base, head):
    record = compare(base, head, 5, 0.25)
    return record.verdict, {name: row.finding for name, row in record.benchmarks.items()}


def test_a_noisy_machine_raises_no_alarm():
    costs = {f"b{k}": 1.0 for k in range(25)}
    assert {findings(machine(k, 0.12, **costs), machine(k + 99, 0.12, **costs))[0] for k in range(10)} == {"pass"}


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        (1.5, ("fail", "slower")),
        (1.15, ("pass", "same")),
        (0.5, ("pass", "faster")),
        ([2] * 5 + [0.5, 0.5, 0.5, 2, 2] * 2, ("pass", "did not repeat")),
        ([1, 1, 3, 3, 3], ("pass", "same")),
        ([2] * 5 + [1] * 10, ("pass", "did not repeat")),
    ],
)
def test_a_slowdown_must_be_large_significant_and_repeated(cost, expected):
    assert findings(machine(0, a=1, b=1), machine(1, a=cost, b=1)) == (expected[0], {"a": expected[1], "b": "same"})


def test_vanished_fails_and_new_alone_is_no_verdict():
    assert findings(machine(0, a=1, b=1), machine(1, a=1, c=1)) == ("fail", {"a": "same", "b": "vanished", "c": "new"})
    assert findings(machine(0), machine(1, c=1))[0] == "inconclusive"


def git(command):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *command.split()], check=True, capture_output=True, text=True).stdout


def test_the_command_names_a_slowdown_and_leaves_the_tree_alone(bench, tmp_path_factory):
    Path("tests/benchmarks").mkdir(parents=True)
    Path("tests/benchmarks/test_speed.py").write_text(SUITE)
    Path("costs.py").write_text("COSTS = {'steady': 1.0, 'slowed': 1.0}")
    for command in ("init", "add .", "commit -m base"):
        git(command)
    Path("costs.py").write_text("COSTS = {'steady': 1.0, 'slowed': 1.5}")
    out = tmp_path_factory.mktemp("out")
    history = out / "history.json"
    history.write_text(
        json.dumps({"format": "piterbarg-bench history", "version": 1, "runs": [{"commit": "a", "seconds": {}}]})
    )
    run = bench(f"regress --base HEAD --rounds 2 --out {out} --history {history}")
    assert (run.code, "FAIL: slowed is" in run.out, "FAIL: steady" in run.out) == (1, True, False)
    assert git("status --porcelain --ignored") == " M costs.py\n"
    assert len(json.loads(history.read_text())["runs"]) == 2
    assert (out / "regress-history.png").exists()
    assert "is not a history" in bench("regress --base HEAD --history costs.py").err


def test_with_no_baseline_there_is_no_verdict(bench, monkeypatch):
    def outcome(base):
        Path("out/regress.json").write_text('{"verdict": "pass"}')
        run = bench(f"regress --base {base} --out out --history history.json")
        assert (run.code, json.loads(Path("out/regress.json").read_text())["verdict"]) == (3, "inconclusive")
        assert not Path("history.json").exists()
        return run.err

    Path("out").mkdir()
    assert "names no commit" in outcome("HEAD")  # a copy, with no history at all
    Path("costs.py").write_text("COSTS = {}")
    for command in ("init", "add costs.py", "commit -m base", "commit --allow-empty -m same", "tag old HEAD~1"):
        git(command)
    assert "very code" in outcome("HEAD")
    assert "very code" in outcome("old")
    old = git("rev-parse old").strip()
    git(f"clone --depth 1 --no-tags {Path.cwd().as_uri()} shallow")
    monkeypatch.chdir("shallow")
    Path("out").mkdir()
    assert "git fetch --unshallow" in outcome(old)


@pytest.mark.parametrize(
    ("gate", "options", "code"), [(0, [], 0), (1, [], 1), (2, [], 2), (3, [], 0), (3, ["--require-verdict"], 3)]
)
def test_ci_forgives_only_the_lack_of_a_verdict(tmp_path, gate, options, code):
    shutil.copytree(Path(__file__).parents[2] / ".ci", tmp_path / ".ci")
    tools = tmp_path / ".venv/bin"
    tools.mkdir(parents=True)
    for name, exits in (dict.fromkeys(["python3", "python", "pip", "uv", "make"], 0) | {"bench": gate}).items():
        (tools / name).write_text(f"#!/bin/sh\nexit {exits}\n")
        (tools / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    done = subprocess.run([tmp_path / ".ci/run", *options], env=environment, capture_output=True, text=True)
    assert (done.returncode, "gave no verdict" in done.stdout) == (code, gate == 3)


def test_a_history_keeps_the_times_of_the_checkout():
    gate = compare(machine(0, 0, kept=1, gone=1), machine(0, 0, kept=1.1, new=3), 2, 0.25)
    assert Run.of(gate).seconds == {"kept": 1.1, "new": 3}
