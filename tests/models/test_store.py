import contextlib
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import models
from models import ModelError, store
from models.atomic import write_files
from models.features.compact import COMPACT

SHIPPED = Path(models.__file__).parent / "shipped"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "ann", tmp_path / "model")


@contextlib.contextmanager
def edited(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    yield manifest
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_saved_model_loads_whole(tmp_path):
    model = models.load("ensemble").model
    store.save(COMPACT, model, tmp_path)
    again = models.load(tmp_path).model
    assert (again.hash, again.recipe) == (model.hash, model.recipe)
    assert again.heads["all"][3].validation_loss == model.heads["all"][3].validation_loss


@pytest.mark.parametrize(("name", "message"), [("all-single.npz", "truncated"), ("manifest.json", "not whole JSON")])
def test_a_truncated_or_missing_file_is_named(folder, name, message):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(ModelError, match=message):
        models.load(folder)
    (folder / name).unlink()
    with pytest.raises(ModelError, match=name):
        models.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    with edited(folder) as manifest:
        manifest["version"] = store.VERSION + 1
    with pytest.raises(ModelError, match="upgrade piterbarg-bench"):
        models.load(folder)


def test_check_values_catch_weights_that_would_be_misread(folder):
    with edited(folder) as manifest:
        manifest["recipe"]["architecture"]["activation"] = "relu"
    with pytest.raises(ModelError, match="does not reproduce"):
        models.load(folder)


def test_a_pickle_is_never_run(folder):
    class Trap:
        def __reduce__(self):
            return Path.touch, (folder / "ran",)

    np.savez(folder / "all-single.npz", kernel_0=np.array([Trap()]))
    with edited(folder) as manifest:
        manifest["heads"]["all"][0]["sha256"] = hashlib.sha256((folder / "all-single.npz").read_bytes()).hexdigest()
    with pytest.raises(ModelError, match="damaged"):
        models.load(folder)
    assert not (folder / "ran").exists()


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(ModelError, match="ensemble"):
        models.load("ensembel")


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(st.data())
def test_any_edit_to_the_manifest_gives_the_model_or_a_clear_error(folder, data):
    shutil.copy(SHIPPED / "ann" / "manifest.json", folder)
    with edited(folder) as node:
        while True:
            key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
            if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 4)) == 0:
                break
            node = node[key]
        node[key] = data.draw(JSON_VALUES)
    with contextlib.suppress(ModelError):
        assert models.load(folder).model.hash == models.load("ann").model.hash


def test_a_failed_write_leaves_every_old_file_whole(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        write_files({tmp_path / "a": b"new", tmp_path / "file" / "b": b"new"})
    assert (tmp_path / "a").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "file"]
