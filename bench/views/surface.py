"""What `bench surface` read, dropped and found."""

from bench.desk.arbitrage import Breach, Inspection
from bench.views.document import Document, Figure, Heading, Note, Table
from bench.views.formats import count, money, percent, scientific

_SMILES_SHOWN = 40
_FINDINGS_SHOWN = 5


def document(record: Inspection) -> Document:
    smiles = record.smiles
    yield Heading("Quotes", 1)
    yield f"{record.quotes} is {record.layout}."
    yield (
        f"Spot {money(record.spot)}{f' on {record.date}' if record.date else ''}. Forwards assume repo "
        f"{record.carry['repo']} and dividend {record.carry['dividend']}."
    )
    rows = [
        [
            f"{smile.expiry:.4f}",
            count(smile.quotes),
            *map(money, (smile.forward, smile.lowest_strike, smile.highest_strike)),
            *(percent(vol, 2) for vol in (smile.lowest_vol, smile.highest_vol)),
        ]
        for smile in smiles[:_SMILES_SHOWN]
    ]
    title = f"Kept: {sum(smile.quotes for smile in smiles):,} quotes at {len(smiles):,} expiries"
    headers = ["Years", "Quotes", "Forward", "Strikes from", "to", "Vols from", "to"]
    yield Table(title + f" (the first {len(rows)})" * (len(rows) < len(smiles)), headers, rows, labels=0)
    yield from _dropped(record.dropped)
    yield Figure("smiles.png", "The quotes that were kept.")
    yield from _arbitrage(record.arbitrage)


def _dropped(dropped: dict[str, list[int]]) -> Document:
    rows = []
    for reason, lines in dropped.items():
        distinct = list(dict.fromkeys(lines))
        rows.append([reason, ", ".join(map(str, distinct[:4])) + ", ..." * (len(distinct) > 4), count(len(lines))])
    yield Table("Dropped", ["Because", "Lines", "Quotes"], rows, labels=2) if rows else "No quote was dropped."


def _arbitrage(found: dict[str, list[Breach]]) -> Document:
    yield Heading("Arbitrage")
    if calendar := found["calendar"]:
        rows = [
            [
                *(f"{f.expiry:.4f}", money(f.strike), f"{f.other_expiry:.4f}", scientific(f.size)),
                "extrapolated" if f.extrapolated else "quoted",
            ]
            for f in sorted(calendar, key=lambda finding: bool(finding.extrapolated))[:_FINDINGS_SHOWN]
        ]
        beyond = sum(bool(finding.extrapolated) for finding in calendar)
        title = (
            f"Calendar arbitrage: {len(calendar):,} found, {beyond:,} beyond the other expiry's strikes. The largest"
        )
        yield Table(
            title, ["Years", "Strike", "Against years", "Fall in total variance", "Other smile"], rows, labels=0
        )
    else:
        yield "No calendar arbitrage."
    for name, words in (("butterfly", "Butterfly"), ("spread", "Call spread")):
        rows = [[f"{f.expiry:.4f}", money(f.strike), money(f.size)] for f in found[name][:_FINDINGS_SHOWN]]
        title = f"{words} arbitrage: {len(found[name]):,} found. The largest"
        headers = ["Years", "Strike", "Profit (currency)"]
        yield Table(title, headers, rows, labels=0) if rows else f"No {words.lower()} arbitrage."
    yield Note(
        "Calendar arbitrage is a fall in total variance at a fixed ratio of strike to forward. Profits are "
        "undiscounted, for one option at the strike shown. The JSON lists every finding. No quote is changed."
    )
