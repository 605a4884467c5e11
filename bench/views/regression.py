"""The regression gate's report, fit for a pull request."""

from bench.speed.comparison import FAILING, typical
from bench.views.document import Document, Figure, Heading, Note, Table
from bench.views.formats import MISSING, significant
from models.records import Record


def short_name(benchmark: str) -> str:
    return benchmark.rpartition("::")[2].removeprefix("test_speed[").removesuffix("]")


def short_commit(commit: str) -> str:
    return commit[:8] + "+" * commit.endswith("+")


def document(record: Record) -> Document:
    rows = sorted(record["benchmarks"].items(), key=lambda item: (item[1]["finding"] not in FAILING, item[0]))
    yield Heading(f"Speed against {short_commit(record['base'])}: {record['verdict']}", 1)
    for name, row in rows:
        if row["finding"] in FAILING:
            how = f"is {row['ratio'] - 1:.0%} slower" if row["finding"] == "slower" else "has vanished"
            yield f"FAIL: {short_name(name)} {how}."
    cells = [
        [
            short_name(name),
            row["finding"],
            *(significant(1e6 * typical(row[side])) if row[side] else MISSING for side in ("base", "head")),
            *(f"{run['ratio'] - 1:+.0%}" if "ratio" in run else MISSING for run in (row, row.get("second_pass", {}))),
        ]
        for name, row in rows
    ]
    headers = ["Benchmark", "Finding", "Base", "Now", "Change", "Second pass"]
    yield Table(f"Time in µs, at {short_commit(record['head'])}", headers, cells, labels=2)
    yield Note(
        f"Each side ran in {record['rounds']} new processes, in turns; a time is their medians' lower quartile. "
        f"A benchmark over {record['threshold']:.0%} slower gets a second pass of twice as many, and fails if it is so "
        "again, at p < 0.05 by the Mann-Whitney test. One that has vanished fails too. A + marks uncommitted changes."
    )
    if record["has_history"]:
        yield Figure(f"{record['report']}-history.png", "Each benchmark's time in past runs.")
