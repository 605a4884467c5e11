"""A model beside its saved report."""

from bench.views.document import Document, Note, ReportOnly, Table, TerminalOnly
from bench.views.formats import significant
from models.validation.report import Change

_MOST_SHOWN = 4


def changes_table(changes: list[Change]) -> Document:
    def table(shown: list[Change]) -> Table:
        rows = [
            [one.measure, *map(significant, (one.saved, one.found, one.limit)), "WORSE" * (one.found > one.limit)]
            for one in shown
        ]
        return Table("Against the saved report", ["Measure", "Saved", "This run", "Limit", ""], rows)

    if changes:
        yield TerminalOnly([table(sorted(changes, key=lambda change: change.found <= change.limit)[:_MOST_SHOWN])])
        yield ReportOnly([table(changes)])
        yield Note("A yardstick is a fixed piece of work, timed in turn with the model on the same machine.")
