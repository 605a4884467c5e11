"""The paper's results: published, reproduced, and by the compact recipe."""

from collections.abc import Callable

from bench.experiments.records import Record
from bench.experiments.reproduction import REPRODUCED
from bench.views.accuracy import bagging_section, figure, order_section, scenario_lines
from bench.views.bands import band_section
from bench.views.document import Commands, Document, Heading, Note, Table
from bench.views.formats import MISSING, duration, money, scientific, significant, sizes, slug

# For each of the paper's networks: ours by its recipe, and by the compact one.
_COUNTERPARTS = {"ANN": ("paper-ann", "ann"), "Ensemble": (REPRODUCED, "ensemble")}
_COLUMNS = ["Published", "Reproduced", "Compact"]
_FIT: dict[str, tuple[str, Callable[[float], str]]] = {
    "mse": ("MSE", lambda value: scientific(value, 3)),
    "rmse": ("RMSE", lambda value: scientific(value, 3)),
    "r_squared": ("R²", "{:.6f}".format),
}
_SIZE: dict[str, tuple[str, Callable[[float], str]]] = {
    name: (name.replace("_", " ").capitalize(), money) for name in ("min_price", "max_price", "min_error", "max_error")
}
_TABLES = ((4, "ZC", _FIT), (5, "ZC", _SIZE), (6, "FC", _FIT), (7, "FC", _SIZE))


def document(record: Record) -> Document:
    scores = {model["name"]: model for model in record["models"]}
    yield Heading("Du Plooy and Venter (2021), reproduced", 1)
    if not record["is_full_size"]:
        yield "This run is smaller than the paper's, so it does not test the paper's claims."
    yield from scenario_lines(record)
    yield "The published figures are on the paper's own quotes, which are not public; the surface here is a stand-in."
    yield from (Note(f"{name}: {sizes(model['about'])}.") for name, model in scores.items())
    yield from _claims(record, scores)
    yield Heading("Tables 4 to 7")
    for number, case, measures in _TABLES:
        rows = [
            [network, title, *(write(errors[field]) for errors in _errors(record, scores, case, network))]
            for network in _COUNTERPARTS
            for field, (title, write) in measures.items()
        ]
        title = f"Table {number}: {case}, {'fit of V/K' if measures is _FIT else 'prices and absolute errors, in rand'}"
        yield Table(title, ["Network", "Measure", *_COLUMNS], rows, labels=2)
    for case in record["reference"]:
        yield figure(
            record, f"errors-{slug(case)}", f"The paper's networks as reproduced, {case} (its Figures 6 and 8)."
        )
    yield from _times(record)
    yield from bagging_section(record, record["models"])
    yield from order_section(record, record["models"])
    yield from band_section(record, record["models"])
    yield figure(record, "bands", "Errors on the three trades, and Monte Carlo's band (the paper's Figure 10).")
    yield from _training(record)


def _errors(record: Record, scores: Record, case: str, network: str) -> list[Record]:
    ours = (scores[name]["cases"][case]["errors"] for name in _COUNTERPARTS[network])
    return [record["published"]["errors"][case][network], *ours]


def _claims(record: Record, scores: Record) -> Document:
    rows = []
    for case in record["reference"]:
        single, bagged = (_errors(record, scores, case, network) for network in _COUNTERPARTS)
        gains = (significant(one["mse"] / many["mse"]) for one, many in zip(single, bagged, strict=True))
        rows.append([f"Bagging divides the {case} MSE by", *gains])
    ensembles = [scores[name]["cases"].values() for name in _COUNTERPARTS["Ensemble"]]
    on_trades = [[case["ladder"][-1] for case in cases] for cases in ensembles]
    passed = (sum(test["compared"] - test["misses"] for test in tests) for tests in on_trades)
    rows.append(["Trades that pass the paper's band test, of 6", "6", *map(str, passed)])
    rows.append(
        ["The same without noise", MISSING, *(str(sum(test["inside"] for test in tests)) for tests in on_trades)]
    )
    inside = (sum(case["surface"]["inside"] for case in cases) for cases in ensembles)
    rows.append(["Surface points inside the band, of 20,000", MISSING, *(f"{count:,}" for count in inside)])
    yield Heading("The paper's claims")
    yield Table(f"For the ensemble, at {record['paths']:,} paths", ["Claim", *_COLUMNS], rows)


def _times(record: Record) -> Document:
    methods = {(method["name"], method["engine"]): method for method in record["timing"]["methods"]}
    lines = [("Monte Carlo", "Numba", ("Monte Carlo", None))]
    lines += [("Ensemble", engine, _COUNTERPARTS["Ensemble"]) for engine in ("TensorFlow", "Numba")]  # type: ignore[misc]
    yield Heading("Tables 10 and 11")
    for number, job, title in ((10, "trade", "one trade"), (11, "surface", "the surface")):
        rows = [
            [
                f"{name}, {case}",
                engine,
                significant(1e3 * record["timing"]["published"][job][name][case]),
                *(significant(1e3 * methods[own, engine][job][case]["median"]) if own else MISSING for own in ours),
            ]
            for name, engine, ours in lines
            for case in record["reference"]
        ]
        yield Table(f"Table {number}: {title}, in ms", ["Method", "Our engine", *_COLUMNS], rows, labels=2)
    yield Note(
        "Ours are warm medians on this run's machine; the published times are on a two-core i5-7200U."
        + " The shipped ANN's weights stand in for each member's." * (not record["timed_on_its_own_weights"])
    )


def _training(record: Record) -> Document:
    members, about = record["members"], next(m["about"] for m in record["models"] if m["name"] == REPRODUCED)
    machines = dict.fromkeys(f"{m['machine']['processor']} with {m['machine']['vectors']}" for m in members)
    yield Heading("Training")
    yield (
        f"{len(members)} networks took {duration(max(sum(m['seconds'] for m in members), 1))} of processor time, "
        f"one core each, on {' and '.join(machines)}. Every seed follows from seed {about['seed']}, the default."
    )
    rows = [
        [m["name"], m["sha256"][:16], str(m["seed"]), scientific(m["validation_loss"]), f"{m['seconds']:.0f}"]
        for m in members
    ]
    yield Table("Members", ["Member", "SHA-256 of weights", "Seed", "Validation MSE", "Seconds"], rows, labels=2)
    yield Note(
        "The first command repeats the training. The second records each member's predictions and writes this report."
    )
    size = (
        ""
        if record["is_full_size"]
        else "".join(f" --{name} {about[name]}" for name in ("members", "samples", "epochs"))
    )
    yield Commands(
        [
            f"bench train --recipe paper --out runs/paper{size}",
            f"bench reproduce --weights runs/paper --out runs/report{size}",
        ]
    )
