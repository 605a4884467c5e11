"""What every verdict states: its scope, the rows that show its reasons, and what the model's hash covers."""

from typing import Any

from bench.views.document import Document, Note
from bench.views.formats import MISSING, scientific
from models.domain import Row
from models.validation.findings import Verdict
from models.validation.report import About, StoredScope

NOT_TESTED = "not tested"

_PERCENTAGES = ("repo", "collateral", "funding", "dividend", "vol")
_LIMITS = {
    "total_vol": "vol x sqrt(expiry)",
    "growth": "(repo - dividend) x expiry",
    "log_moneyness": "ln(forward / strike)",
}
_PRODUCTS = {"european": "European", "asian": "arithmetic Asian", "threshold": "European"}
_MOST_FILES = 100


def scope_in_words(domain: StoredScope) -> str:
    kinds = " and ".join(f"{kind}s" for kind in domain.kinds)
    *others, last = (csa if isinstance(csa, str) else f"{100 * csa:g}%" for csa in domain.csas)
    shares = f"{', '.join(others)} or {last}" if others else last
    csas = "a CSA with a threshold" if last == "threshold" else f"{shares} collateral"
    ranges = ", ".join(_range(name, *ends) for name, ends in (domain.ranges | domain.limits).items())
    return f"{_PRODUCTS[domain.product]} {kinds} under {csas}, with {ranges}"


def _range(name: str, low: float, high: float) -> str:
    if name == "dividend" and low == high == 0:
        return "no dividend"
    ends = (f"{100 * end:.4g}%" if name in _PERCENTAGES else f"{end:,.6g}" for end in dict.fromkeys((low, high)))
    return f"{_range_name(name)} {' to '.join(ends)}{' years' * (name == 'expiry')}"


def _range_name(name: str) -> str:
    return _LIMITS.get(name, name.replace("_over_", " / "))


def row_in_words(row: Row) -> str:
    return ", ".join(_entry(name, value) for name, value in row.items())


def _entry(name: str, value: Any) -> str:
    """With all the digits, since a flaw may lie at one exact value."""
    if name == "error":
        return f"error {scientific(value)} of strike"
    return f"{name.replace('_', ' ')} {MISSING if value is None else str(value).removesuffix('.0')}"


def reasons(verdict: Verdict) -> Document:
    if verdict.examples is None:  # version 1 wrote whole sentences
        yield from verdict.reasons
        return
    for reason, row in zip(verdict.reasons, verdict.examples, strict=True):
        yield f"It {reason}." + (f" For example: {row_in_words(row)}." if row else "")


def hash_section(name: str, about: About) -> Document:
    if about.recipe:
        covered = (
            "the network's weights. It leaves out the recipe and the domain, which are stated here; this package's "
            "code, whose version is below; and the shipped ann, on which a threshold network builds"
        )
    elif about.files:
        covered = (
            "the files below, which Python read as the model loaded and priced. It leaves out installed packages, "
            "system files, whatever compiled code or another process reads by itself (HDF5, ONNX or TensorFlow "
            "checkpoints, for example), environment variables and the network"
        )
    else:
        covered = "the named file, and leaves out all that it reads"
    yield Note(f"SHA-256 of {name}: {about.hash or None}. It covers {covered}.")
    if files := about.files:
        yield from (Note(f"{digest} {file}") for file, digest in list(files.items())[:_MOST_FILES])
        if len(files) > _MOST_FILES:
            yield Note(f"The JSON report lists all {len(files):,} files.")
