import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.box import box_of
from models.functions.domain_file import read_declaration

GIVEN = {
    "K": (0.7, 1.3),
    "steps": range(1, 13),
    "kind": ["call", "put"],
    "early": [True, False],
    "freq": {"choice": [1, 4]},
    "spot": 100.0,
}
BOX = box_of(GIVEN)


def test_the_cube_maps_evenly_onto_the_users_own_values():
    fields = BOX.points(np.tile((np.arange(24) + 0.5) / 24, (6, 1)))
    assert [line.dtype.kind for line in fields.values()] == list("fiUbif")
    assert fields["steps"].tolist() == np.repeat(range(1, 13), 2).tolist()
    assert fields["kind"].tolist() == ["call"] * 12 + ["put"] * 12
    ends = BOX.at(np.tile([0.0, 1.0], (7, 1)))
    assert [[*BOX.row(ends, i).values()] for i in (0, 1)] == [
        [0.7, 1, "call", True, 1, 100],
        [1.3, 12, "put", False, 4, 100],
    ]


@given(st.lists(st.floats(0, 1), min_size=6, max_size=6))
def test_unit_is_the_inverse_of_points(unit):
    fields = BOX.points(np.array(unit)[:, None])
    again = BOX.points(BOX.unit(fields))
    assert (BOX.contains(fields).all(), again.pop("K"), again) == (True, pytest.approx(fields.pop("K")), fields)


@pytest.mark.parametrize(
    "change",
    [
        {"K": 1.31},
        {"K": np.nan},
        {"steps": 2.5},
        {"steps": 13},
        {"kind": "cap"},
        {"kind": 1},
        {"freq": 2},
        {"spot": 99},
    ],
)
def test_what_lies_outside(change):
    fields = BOX.points(np.full((6, 1), 0.5)) | {name: np.array([value]) for name, value in change.items()}
    assert BOX.contains(fields).tolist() == [False]


def test_it_is_stored_as_json():
    box = box_of(GIVEN | {"n": 3, "style": "plain", "tenor": {"choice": ["1", "2"]}, "even": range(0, 6, 2)})
    again = box_of(json.loads(json.dumps(box.stored())))
    assert (again, again.whole, again.choices["even"], again.choices["tenor"]) == (
        box,
        ("steps", "n"),
        (0, 2, 4),
        ("1", "2"),
    )


def test_corners_are_all_covered_only_while_they_are_few():
    corners = BOX.at(BOX.cover(256, 0)[:, -32:])
    assert len({tuple(BOX.row(corners, i).values()) for i in range(32)}) == 32
    wide = box_of({f"x{i}": (0, 1) for i in range(32)})
    assert wide.cover(1024, 0).shape == (33, 1024 + 64 + 256)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": (2, 1)}, r"\[lowest, highest\]"),
        ({"x": (1, 1)}, "are equal"),
        ({"x": (0, np.inf)}, "finite"),
        ({"x": (-1e308, 1e308)}, "lowest"),
        ({"x": ("0.7", "1.3x")}, "finite"),
        ({"x": ("1,500", "2,500")}, "finite"),
        ({"x": "0.7 to 1.3"}, "is text"),
        ({"x": {"whole": [1, 2.5]}}, "whole numbers"),
        ({"x": {"hole": [1, 2]}}, "'hole'"),
        ({"x": ["a", "b", 1]}, "all words"),
        ({"x": ["a", "a"]}, "twice"),
        ({"x": range(0)}, "1 to 64 choices"),
        ({"x": range(0, 10**30, 2)}, "choices"),
        ({"x": (0, 10**400)}, "finite"),
        ({"x": None}, "must be"),
        ({"x": [[0, 1]]}, "must be"),
        ({"a b": (0, 1)}, "cannot name"),
        ({}, "must be a table"),
        ({f"x{i}": (0, 1) for i in range(33)}, "limit is 32"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(ValueError, match=message):
        box_of(inputs)


def test_a_domain_file_as_people_type_it(tmp_path):
    text = (
        '[Inputs]\r\nVol = ["5 %", "22,32%"]\r\nn = { Whole = [1, 12] }\r\nK = {min = 1, max = 2}\r\n[HOLDS]\r\nlow = 0'
    )
    (path := tmp_path / "d.toml").write_text(text, "utf-8-sig")
    declared = read_declaration(path)
    assert declared.box.stored() == {"Vol": [0.05, 0.2232], "n": {"whole": [1, 12]}, "K": [1, 2]}
    assert (declared.holds, read_declaration(GIVEN).box, read_declaration({"inputs": GIVEN}).box) == (
        {"low": 0},
        BOX,
        BOX,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = [0, 1]", r"needs a table \[inputs\]"),
        ("[inputs]\nx = [0, 1]\n[hold]", "'hold' is not"),
        ("[inputs]\nx = [0,7, 1,3]", "decimal commas"),
        ("[inputs]\nx = [0, 1", "Unclosed"),
        ("[inputs]\nx = 2030-01-01", "must be"),
    ],
)
def test_bad_domain_files(tmp_path, text, message):
    (path := tmp_path / "d.toml").write_text(text)
    with pytest.raises(ValueError, match=f"d.toml: .*{message}"):
        read_declaration(path)
