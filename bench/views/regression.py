"""The regression gate's report, fit for a pull request."""

from bench.speed.comparison import FAILING, Gate, NoBaseline, typical
from bench.views.document import Document, Figure, Heading, Note, Table
from bench.views.formats import MISSING, significant


def short_name(benchmark: str) -> str:
    return benchmark.rpartition("::")[2].removeprefix("test_speed[").removesuffix("]")


def short_commit(commit: str) -> str:
    return commit[:8] + "+" * commit.endswith("+")


def no_verdict(record: NoBaseline) -> Document:
    yield Heading("Speed: no verdict", 1)
    yield f"Nothing was measured: {record.reason}."


def document(record: Gate) -> Document:
    rows = sorted(record.benchmarks.items(), key=lambda item: (item[1].finding not in FAILING, item[0]))
    yield Heading(f"Speed against {short_commit(record.base)}: {record.verdict}", 1)
    for name, row in rows:
        if row.finding in FAILING:
            how = f"is {row.ratio - 1:.0%} slower" if row.ratio and row.finding == "slower" else "has vanished"
            yield f"FAIL: {short_name(name)} {how}."
    cells = [
        [
            short_name(name),
            row.finding,
            *(significant(1e6 * typical(side)) if side else MISSING for side in (row.base, row.head)),
            *(f"{run.ratio - 1:+.0%}" if run and run.ratio else MISSING for run in (row, row.second_pass)),
        ]
        for name, row in rows
    ]
    headers = ["Benchmark", "Finding", "Base", "Now", "Change", "Second pass"]
    yield Table(f"Time in µs, at {short_commit(record.head)}", headers, cells, labels=2)
    yield Note(
        f"Each side ran in {record.rounds} new processes, in turns; a time is their medians' lower quartile. "
        f"A benchmark over {record.threshold:.0%} slower gets a second pass of twice as many, and fails if it is so "
        "again, at p < 0.05 by the Mann-Whitney test. One that has vanished fails too. A + marks uncommitted changes."
    )
    if record.has_history:
        yield Figure("history.png", "Each benchmark's time in past runs.")
