"""What release 0.1.0 wrote, at small sizes, opens whole."""

import json
from pathlib import Path

import msgspec
import pytest

from bench.desk.inspection import Inspection
from bench.files.records import Environment, as_json
from bench.paper import predictions
from bench.paper.profiles import ProfiledAccuracy
from bench.paper.reproduction import Reproduction
from bench.paper.search import Search
from bench.speed import history
from bench.speed.comparison import Gate
from bench.speed.races import TimingsWithPeers
from bench.views import accuracy, regression, reproduction, search, surface, timing
from bench.views.document import as_markdown
from models.features.paper import PAPER
from models.training.epoch import jobs_of

SAMPLES = Path(__file__).parents[1] / "data/v1/bench"
REPORTS = {
    "accuracy": (ProfiledAccuracy, accuracy, "FAIL: broken.py:Model raised ZeroDivisionError"),
    "timing": (TimingsWithPeers, timing, "How many times faster we are"),
    "paper": (Reproduction, reproduction, "With other members"),
    "search": (Search, search, "(the paper's)"),
    "regress": (Gate, regression, "FAIL: gone has vanished"),
    "surface-report": (Inspection, surface, "Calendar arbitrage: 1 found"),
}


def without_nulls(text):
    return json.loads(text, object_hook=lambda table: {key: v for key, v in table.items() if v is not None})


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_keeps_every_figure_and_is_drawn(name):
    (shape, view, words), stored = REPORTS[name], (SAMPLES / f"{name}.json").read_bytes()
    record, expected = msgspec.json.decode(stored, type=shape), without_nulls(stored)
    assert [expected.pop(key) for key in ("format", "version", "report")] == ["piterbarg-bench report", 1, name]
    assert msgspec.convert(expected.pop("environment"), Environment).versions["piterbarg-bench"] == "0.1.0"
    assert without_nulls(as_json(record)) == expected
    assert words in as_markdown(view.document(record))


def test_a_history_is_written_back_as_it_was():
    path = SAMPLES / "history.json"
    assert json.loads(history.as_bytes(history.read(path))) == json.loads(path.read_text())


@pytest.mark.parametrize(("old", "new"), [('"version": 1', '"version": 2'), ("history", "report"), ("seconds", "s")])
def test_another_file_is_not_taken_for_a_history(tmp_path, old, new):
    path = tmp_path / "history.json"
    path.write_text((SAMPLES / path.name).read_text().replace(old, new))
    with pytest.raises(ValueError, match="is not a history that this release can read"):
        history.read(path)


def test_a_members_predictions_agree_with_their_report():
    member = msgspec.json.decode((SAMPLES / "paper.json").read_bytes(), type=Reproduction).members[0]
    found = predictions.read(SAMPLES / "zero-00.npz", next(iter(jobs_of(PAPER, member.recipe))))
    assert (found.about, found.over_strike.shape) == (member, (10_003,))
