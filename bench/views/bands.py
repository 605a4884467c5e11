"""The band test's part of the accuracy report."""

from collections.abc import Callable, Mapping

from bench.paper.scores import Accuracy, BandTests
from bench.views.document import Document, Heading, Note, Table
from bench.views.formats import MISSING, count, money, percent, scientific
from bench.views.verdicts import NOT_TESTED
from models.validation.bands import BandTest

Tested = Mapping[str, Mapping[str, BandTests]]  # by model and case


def band_section(record: Accuracy) -> Document:
    tested = {model.name: model.cases for model in record.scored}
    with_control: Tested = {"Reference (control)": record.reference, **tested}
    yield Heading("The band test")
    yield Note(
        "The band is three standard errors of a plain Monte Carlo price. The paper asks if a model is that close to "
        "the simulated price, which the exact price fails 0.27% of the time, so the reference stands beside the models "
        "as a control. The test without noise asks if it is that close to the reference, with the band from the "
        "payoff's own variance; this one sets the exit code. A point where fewer than 30 paths are expected to pay "
        "has no usable band. These tables count it as inconclusive, and count a fallback's rows apart; the verdict "
        "judges both."
    )
    yield from _trades(record)
    paths = f"{record.paths:,} paths"
    yield _ladder("Without noise on the three trades: misses, by paths", tested, _exact_counts)
    if all(reference.surface.misses is not None for reference in record.reference.values()):
        yield from _papers_test(with_control, paths)
    if record.scenario.pays_early:
        yield Note(
            "A plain simulation cannot price an American, so the band is that of the European with the same terms. "
            "These tables count every band. In the verdict, one that is wider than the tolerance counts as none."
        )
    elif record.scenario.product != "european":
        yield Note(
            "For this product the band is that of a lognormal payoff with the same forward, which is close to its own. "
            "A point whose error is too near the band to call, given the reference's own noise, is inconclusive."
        )
    yield Table(
        f"Without noise on the surface, at {paths}",
        ["Model", "CSA", "Inside", "Outside", "Inconclusive", "Fallback", "Paths worth"],
        [
            [
                name,
                case,
                *(count(getattr(score.surface, field)) for field in ("inside", "outside", "inconclusive", "fallback")),
                _worth(score.surface),
            ]
            for name, cases in tested.items()
            for case, score in cases.items()
        ],
        labels=2,
    )
    yield Note("Paths worth is the number of paths at which the model's worst point would leave the band.")


def _papers_test(tested: Tested, paths: str) -> Document:
    yield _ladder("The paper's test on the three trades: misses, by paths", tested, _paper_counts)
    rows = [
        [name, case, *(count(getattr(score.surface, field)) for field in ("compared", "misses", "misses_by_chance"))]
        for name, cases in tested.items()
        for case, score in cases.items()
    ]
    headers = ["Model", "CSA", "Compared", "Misses", "Expected by chance"]
    yield Table(f"The paper's test on the surface, at {paths}", headers, rows, labels=2)


def _trades(record: Accuracy) -> Document:
    terms = record.scenario.trades
    rows = [
        [
            f"{case} {k + 1}",
            money(terms.strike[k]),
            percent(terms.vol[k], 2),
            *map(money, (reference.trades[k], reference.simulated[-1].price[k], reference.simulated[-1].band[k])),
        ]
        for case, reference in record.reference.items()
        for k in range(3)
    ]
    title = f"The three trades, at {terms.expiry[0] * 365:.0f} days and {record.paths:,} paths"
    yield Table(title, ["Trade", "Strike", "Vol", "Reference", "Monte Carlo", "Band"], rows)
    errors = [
        [
            model.name,
            case,
            *(
                MISSING if price is None else money(price - exact)
                for price, exact in zip(score.trades, record.reference[case].trades, strict=True)
            ),
            _worth(score.ladder[-1]),
        ]
        for model in record.models
        for case, score in model.cases.items()
    ]
    headers = ["Model", "CSA", "Trade 1", "Trade 2", "Trade 3", "Paths worth"]
    yield Table("Model less reference, in currency", headers, errors, labels=2)


def _worth(test: BandTest) -> str:
    worth = test.paths_worth
    if worth is None:
        return "any" if test.inside else MISSING
    return count(worth) if worth < 1e8 else scientific(worth)


def _paper_counts(test: BandTest) -> tuple[int, int]:
    return test.misses or 0, test.compared or 0


def _exact_counts(test: BandTest) -> tuple[int, int]:
    return test.outside, test.inside + test.outside


def _share(misses: int, judged: int) -> str:
    return f"{misses} of {judged}" if judged else NOT_TESTED


def _ladder(title: str, tested: Tested, counts: Callable[[BandTest], tuple[int, int]]) -> Table:
    rows, paths = [], []
    for name, cases in tested.items():
        rungs = list(zip(*(score.ladder for score in cases.values()), strict=True))
        paths = [count(rung[0].paths) for rung in rungs]
        rows.append([name, *(_share(*map(sum, zip(*map(counts, rung), strict=True))) for rung in rungs)])
    return Table(title, ["Model", *paths], rows)
