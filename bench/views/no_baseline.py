"""The regression gate's report when it has nothing to compare with."""

from bench.views.document import Document, Heading
from models.records import Record


def document(record: Record) -> Document:
    yield Heading("Speed: no verdict", 1)
    yield f"Nothing was measured: {record['reason']}."
