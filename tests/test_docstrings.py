import doctest
import inspect

import pytest

import bench
import models
import pricing

NAMES = {
    name: getattr(package, name) for package in (pricing, models, bench) for name in getattr(package, "__all__", ())
}


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_is_documented_and_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documented = NAMES[name].__doc__ or ""
    assert len(documented) > 20
    assert not documented.startswith(f"{name}(")  # which is all that a dataclass writes for itself
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(NAMES[name], name, inspect.getmodule(NAMES[name]), dict(NAMES)):
        runner.run(example)
    assert runner.failures == 0
