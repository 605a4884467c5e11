"""Columns that say how other numbers are meant. Only the cells that are known to be harmless pass."""

from typing import NamedTuple

ZERO = r"[-+]?0*[.,]?0* ?%?"
_HOW = r"(type|kind|conv(ention)?|basis|units?|style|method|model|mode|quot(e|ation|ing))s?$"
_MARK = r"mid|clos\w+|last|live|market|mark|official|eod|manual|flat|constant|standard"
_CONTINUOUS = r"cont.*|cc|nacc|exp.*"
_ACTUAL_365 = r"a(ct(ual)?)?[ /_]?(365.*|act.*)|365"
_ZERO_RATE = rf"(zero|zc|spot|repo|funding|collateral|dividend).*|{_CONTINUOUS}"
_LOGNORMAL = r"log[ _-]?normal.*|ln|black.*|bsm?|b76|gk|garman.*"


class Convention(NamedTuple):
    words: str  # a pattern for the header's words
    usual: str  # a pattern for the cells, in lower case, that mean what we assume
    otherwise: str  # what any other cell gives


COUPONS = Convention(r"coupon|\bcpn\b", ZERO, "coupons, so these are bonds")
OF_RATES = (
    Convention(r"compounding|compounded|\bcomp freq", _CONTINUOUS, "a compounding that is not continuous"),
    Convention(
        r"day ?(count|basis)|\b(dcc|dcf)\b|^(year )?basis$", f"{_ACTUAL_365}|{ZERO}", "a basis that is not Actual/365"
    ),
    Convention(
        rf"\b(rate|yield|repo|funding) {_HOW}",
        f"{_ZERO_RATE}|{_ACTUAL_365}|{_MARK}|fixed|decimal",
        "rates that are not continuous zero rates",
    ),
)
OF_CURVES = (
    COUPONS,
    *OF_RATES,
    Convention(r"compound|\bfreq", _CONTINUOUS, "a compounding that is not continuous"),
    Convention(r"\b(basis|convention)\b", f"{_ZERO_RATE}|{_ACTUAL_365}|{ZERO}", "a basis that is not Actual/365"),
    Convention(r"spread|shift|bump", ZERO, "a spread"),
    Convention(r"quote (type|kind)", f"{_ZERO_RATE}|{_MARK}", "rates that are not zero rates"),
    Convention(r"curve (type|kind)", "(?!par|swap|f(or)?w|ytm|simple).*", "rates that are not zero rates"),
    Convention(r"\bunits?$", r"dec.*|abs.*|frac.*|y(ears?)?", "a unit; write rates as 4% or 0.04, and times as tenors"),
)
# Zero rates may list the instruments that they were drawn from. A plain "rate" is the instrument's own.
OF_PLAIN_RATES = (
    Convention(r"^(type|kind)$|\b(inst(r|rument)?|product)\b", _ZERO_RATE, "instruments that quote par rates"),
    Convention(r"ticker|symbol|\bric\b", r"\D*", "instruments that quote par rates"),
    Convention(
        r"^(name|label|security|desc\w*|segment|class|category|pillar)$",
        r"(?!.*\b(swaps?|irs|depo\w*|fras?|fut(ures?)?|bonds?|bills?)\b).*",
        "instruments that quote par rates",
    ),
)
OF_VOLS = Convention(
    rf"\b(vol|volatility|iv|ivol|sigma) ?{_HOW}",
    rf"{_LOGNORMAL}|{_MARK}|impl\w*( vol\w*)?|iv|hist\w*|atm|smile|surface|annual\w*|decimal|%|pct|percent\w*",
    "vols that are not yearly Black-Scholes vols",
)
MODELS = Convention(
    r"^(pricing |valuation |option )?(model|distribution|dynamics)( type)?$",
    rf"{_LOGNORMAL}|(bs|analytic|closed|monte|mc|pde|fd|finite|binomial|crr|tree|european|vanilla|piterbarg).*"
    r"|standard|default",
    "a model that is not Black-Scholes",
)
OF_BOOKS = (
    *OF_RATES,
    OF_VOLS,
    Convention(rf"\bspot {_HOW}", f"{_MARK}|spot|cash|price|index|equity|stock", "a spot that is no cash price"),
    Convention(
        rf"\b(qty|quantity|size|position) (units?|basis|conv(ention)?)$|\b(qty|quantity|size) {_HOW}",
        r"(contract|lot|unit|option|share|piece)s?|each|ea|signed|net|1",
        "sizes that are not numbers of contracts",
    ),
    Convention(
        r"\b(exp\w*|maturity|tenor|term|time) (units?|basis)$",
        f"y(ea)?r?s?|date|calendar.*|{_ACTUAL_365}",
        "times that are not years",
    ),
    Convention(
        r"(premium|margin\w*) style",
        r"up ?front|spot|paid|cash|standard|(equity|stock|premium).*",
        "a premium that is not paid up front",
    ),
)
