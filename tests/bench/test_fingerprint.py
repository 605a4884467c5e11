import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from models.validation import pricers
from tests.references import inputs

WRAPPER = """
from pathlib import Path
import numpy as np
import scipy.optimize
import scaling_helper
from pricing import ClosedForm, Prices

HERE = Path(__file__).parent
first = np.load(HERE.parent / "first.npy")

class Model:
    def price(self, trade, market):
        with open(HERE / "log.txt", "a") as log:
            log.write("priced")
        late = float((HERE / "late.txt").read_text())
        return Prices(ClosedForm().price(trade, market).price * first * late * scaling_helper.FACTOR, None)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (folder := tmp_path / "original" / "model").mkdir(parents=True)
    for name, text in {"mine.py": WRAPPER, "scaling_helper.py": "FACTOR = 1", "late.txt": "1", "notes.txt": ""}.items():
        (folder / name).write_text(text)
    np.save(folder.parent / "first.npy", 1.0)
    yield folder
    sys.modules.pop("scaling_helper", None)


def described(folder):
    model = pricers.load(f"{folder}/mine.py:Model")
    model.ask(*inputs())
    return model.described()


@pytest.mark.parametrize("name", ["mine.py", "scaling_helper.py", "late.txt", "../first.npy"])
def test_the_hash_changes_with_whatever_decides_the_prices(folder, name):
    before = described(folder).hash
    assert described(folder).hash == before
    with (folder / name).open("ab") as file:
        file.write(b"\n")
    assert described(folder).hash != before


def test_it_lists_those_files_alone_and_survives_a_move(folder, tmp_path):
    about = described(folder)
    assert {Path(name).name for name in about.files} == {"mine.py", "scaling_helper.py", "late.txt", "first.npy"}
    assert about.files["late.txt"] == hashlib.sha256(b"1").hexdigest()
    shutil.move(folder.parent, tmp_path / "moved")
    del sys.modules["scaling_helper"]
    assert described(tmp_path / "moved" / "model").hash == about.hash


def test_the_report_names_the_files_and_what_it_leaves_out(bench, folder, monkeypatch):
    monkeypatch.setattr("bench.plots.validation.png", lambda _: b"")
    run = bench("validate --points 1024 --model", f"{folder}/mine.py:Model")
    text = Path("reports/validate-mine-model.md").read_text()
    assert (run.code, run.report("validate-mine-model")["about"]["hash"]) == (0, described(folder).hash)
    assert all(words in text for words in ("late.txt", "first.npy", "It leaves out installed packages"))


@pytest.mark.parametrize("prefix", [None, "caches"])
def test_cached_bytecode_is_no_part_of_the_hash(folder, tmp_path, monkeypatch, prefix):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", prefix and str(tmp_path / prefix))
    first = described(folder)
    assert list(tmp_path.rglob("mine.*.pyc"))
    assert described(folder) == first
