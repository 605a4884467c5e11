import sys

import pytest

import models
from models.functions.loading import load_object
from models.validation import pricers

pytestmark = pytest.mark.usefixtures("own_imports")


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.chdir(tmp_path)
    return write


@pytest.mark.parametrize("place", ["desk/rates/swap.py", "desk.rates.swap"])
def test_a_module_in_a_package_imports_its_relatives(write, place):
    swap = "from ..base import A\nfrom desk.base import A as B\nclass Swap:\n    price = A + B"
    write({"desk/__init__.py": "", "desk/rates/__init__.py": "", "desk/base.py": "A = 2", "desk/rates/swap.py": swap})
    assert load_object(f"{place}:Swap.price") == 4


def test_neighbours_may_have_the_names_of_our_packages(write):
    main = (
        "import helper, models\nfrom pricing.heston import B\nfrom pricing import Market\nX = helper.A, B, models.load"
    )
    write({"main.py": main, "helper.py": "from models import A", "models.py": "A = 1", "pricing/heston.py": "B = 2"})
    assert load_object("main.py:X") == (1, 2, models.load)
    assert (load_object("models:A"), load_object("pricing.heston:B"), sys.modules["models"]) == (1, 2, models)


def test_two_folders_each_get_their_own_neighbour(write):
    main = "def f():\n    import helper\n    return helper.A"
    write({"a/m.py": main, "a/helper.py": "A = 1", "b/m.py": main, "b/helper.py": "A = 2"})
    first, second = load_object("a/m.py:f"), load_object("b/m.py:f")
    assert (second(), first()) == (2, 1)


def test_a_pricer_is_named_by_a_dotted_path(write):
    write({"desk/mine.py": "from pricing import ClosedForm as Model"})
    assert list(pricers.load("desk.mine:Model").described().files) == ["mine.py"]
    assert load_object("math:pi") == pytest.approx(3.14159265)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ok.py", "name the object"),
        ("ok.py:g", "no object 'g'; it has f"),
        ("ok", "neither"),
        ("absent.module:f", "no module absent"),
        ("bad.py:f", "raised ModuleNotFoundError as it loaded: No module named 'absent'"),
        ("quits:f", "raised SystemExit"),
    ],
)
def test_bad_names(write, name, message):
    write({"ok.py": "def f(): ...", "bad.py": "import absent", "quits.py": "raise SystemExit"})
    with pytest.raises(ValueError, match=message):
        load_object(name)
