import numpy as np
import pandas as pd
import pytest

from bench import read_labels

ROWS = 40
BOX = {
    "Strike": [0.7, 1.3],
    "vol": [0.105, 0.3],
    "steps": {"whole": [1, 4]},
    "kind": {"choice": ["call", "put"]},
    "early": {"choice": [False, True]},
    "rate": 0.03,
}


@pytest.fixture
def frame():
    row = np.arange(ROWS)
    columns = {"Strike": np.linspace(0.7, 1.3, ROWS).round(4), "vol": (0.3 - row / 200).round(3), "steps": row % 4 + 1}
    columns |= {"kind": np.where(row % 3, "call", "put"), "early": row % 5 == 0, "rate": 0.03}
    return pd.DataFrame(columns | {"price": np.where(row == 7, np.nan, row / 8), "std_error": 0.25})


@pytest.fixture
def read(tmp_path):
    def read(table, target="price", **keywords):
        (path := tmp_path / "t.csv").write_text(table if isinstance(table, str) else table.to_csv(index=False))
        return read_labels(path, target, **keywords)

    return read


def typed(frame, path):
    kind = frame.kind.mask(frame.index == 1, " CALL")
    frame = frame.assign(vol=[f"{100 * vol:.1f}%".replace(".", ",") for vol in frame.vol], kind=kind)
    path.write_text(
        "Price run, 2 January\n\n" + frame.to_csv(sep=";", decimal=",", index=False, na_rep="#N/A") + "\n;;\n"
    )


SAVED = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
    "typed.csv": typed,
    "failed.csv": lambda frame, path: frame.to_csv(path, index=False, na_rep="#DIV/0!"),
    "book.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    "plain.parquet": lambda frame, path: frame.fillna(np.inf).set_axis(frame.index[::-1]).to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("declared", [None, BOX])
def test_a_table_reads_the_same_however_it_is_saved(frame, tmp_path, name, declared):
    SAVED[name](frame, tmp_path / name)
    box, labels = read_labels(tmp_path / name, "PRICE", box=declared)
    assert (box.stored(), labels.outputs, np.flatnonzero(~labels.good).tolist()) == (BOX, ("value",), [7])
    assert {name: line.tolist() for name, line in labels.fields.items()} == frame[list(BOX)].to_dict("list")
    assert [line.dtype.kind for line in labels.fields.values()] == list("ffiUbf")
    np.testing.assert_array_equal(labels.values, [frame.price])
    np.testing.assert_array_equal(labels.std_error, [0.25 * labels.good])


def test_several_targets_each_with_its_own_noise(frame, read):
    table = frame.assign(**{"Delta 1": -frame.vol, "delta 1 std error": 0.5, "vega_std_error": 9})
    _, labels = found = read(table, ["Delta 1", "price"], where={"kind": "put"})
    assert (labels.outputs, len(labels), list(found.left_out)) == (("Delta_1", "price"), 14, ["vega_std_error"])
    np.testing.assert_array_equal([*labels.values[:, 1], *labels.std_error[:, 1]], [-0.285, 3 / 8, 0.5, 0.25])
    assert read(frame.rename(columns={"std_error": "se"}), std_error="se")[1].std_error[0, 0] == 0.25


@pytest.mark.parametrize("column", [{"id": range(ROWS)}, {"TradeID": [f"T{i}" for i in range(ROWS)]}, {"Notes": "a"}])
def test_ids_and_notes_are_left_out_and_named(frame, read, column):
    found = read(frame.assign(**column))
    assert (found[0].stored(), list(found.left_out)) == (BOX, list(column))


@pytest.mark.parametrize(
    "column",
    [
        {"n": range(ROWS)},
        {"n": np.random.default_rng(0).permutation(ROWS)},
        {"expiry": pd.date_range("2030-01-01", periods=ROWS)},
        {"curve_id": np.arange(ROWS) % 3},
        {"memo": ["", "checked"] * (ROWS // 2)},
    ],
)
def test_a_column_in_doubt_is_refused_until_it_is_ignored(frame, read, column):
    with pytest.raises(ValueError, match=f"ignore='{next(iter(column))}'"):
        read(frame.assign(**column))
    assert read(frame.assign(**column), ignore=list(column))[0].stored() == BOX


def test_a_box_names_the_inputs_and_may_fix_more(frame, read):
    _, labels = found = read(frame, box={"strike": (0.5, 2), "steps": [1, 2, 3, 4], "spot": 100})
    assert [line[1] for line in labels.fields.values()] == [0.7154, 2, 100]
    assert list(found.left_out) == ["vol", "kind", "early", "rate"]


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("x,price\n1.5,1\n2.5,1\n2.x,1\n", {}, "line 4, column 'x': '2.x' is not a number"),
        ("x,price\n1.5,1\n,1\n", {}, "line 3, column 'x': the cell has no value"),
        ("x,price\n1.5,1\nNaN,1\n", {}, "line 3, column 'x'"),
        ("x,price\n1.5,1\ninf,1\n2,1\n", {}, "line 3, column 'x': 'inf' is not a finite"),
        ("x,price\n1.5,1\n2.5,abc\n", {}, "line 3, column 'price'"),
        ("x,price,std_error\n1.5,1,-1\n", {}, "line 2, column 'std_error'"),
        ("x,price\n1.5,\n", {}, "no row with a number"),
        ("x,cost\n1.5,1\n", {}, "no column 'price'; it has 'x', 'cost'"),
        (",x,cost\n0,1.5,1\n", {}, "no column 'price'; it has '', 'x', 'cost'"),
        ("x;cost\n1,5;1,25\n", {}, "no column 'price'; it has 'x', 'cost'"),
        ("x,x,price\n1.5,1,1\n", {}, "two columns called x"),
        (",x,price\n1.5,1,1\n", {}, "no name"),
        ("price\n1\n", {}, "0 columns of inputs"),
        ("x,price\n1.5,1\n", {"ignore": "z"}, "no file that was read has a column 'z'"),
        ("x,price\n1.5,1\n", {"box": {"x": (0, 1)}}, "line 2, column 'x': '1.5' lies outside"),
        ("x,price\ncap,1\n", {"box": {"x": ["call", "put"]}}, "line 2, column 'x': 'cap' is not one of"),
        ("x,price\n1.5,1\n", {"box": {"y": (0, 1)}}, "no column for the input y"),
    ],
)
def test_bad_tables(read, text, keywords, message):
    with pytest.raises(ValueError, match=message):
        read(text, **keywords)
