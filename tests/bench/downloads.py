"""One small market, written out in the layouts of vendors' downloads."""

import datetime
from types import SimpleNamespace
from typing import NamedTuple

from tests.bench.test_book_columns import black

TODAY, SPOT = datetime.date(2027, 1, 4), 5010.25
DAYS = (datetime.date(2027, 3, 5), datetime.date(2027, 6, 4))  # in figures, either could be day first or month first


def _option(day, strike, sign):
    years = (day - TODAY).days / 365
    mid = round(black(SPOT, sign, strike, expiry=years), 2)
    letter = "C" if sign > 0 else "P"
    terms = {"day": day, "k": strike, "sign": sign, "years": years, "days": (day - TODAY).days, "cp": letter}
    names = {"kind": "call" if sign > 0 else "put", "occ": f"{day:%y%m%d}{letter}{1000 * strike:08}"}
    vol = 0.2 + sign / 800
    return SimpleNamespace(
        **terms, **names, bid=round(mid - 1, 2), ask=round(mid + 1, 2), mid=mid, iv=vol, pct=100 * vol
    )


PAIRS = [(_option(day, k, 1), _option(day, k, -1)) for day in DAYS for k in (3900, 4900, 5000, 5100)]
PAIRS = [(call, put) for call, put in PAIRS if put.bid > 0]
OPTIONS = [option for pair in PAIRS for option in pair]


def long(top, row, options=OPTIONS):
    return top + "\n" + "".join(row.format(**vars(option)) + "\n" for option in options)


def paired(top, row, block=None, pairs=PAIRS):
    lines, day = [top], None
    for call, put in pairs:
        lines += [block.format(c=call)] if block and call.day != day else []
        lines.append(row.format(c=call, p=put))
        day = call.day
    return "\n".join(lines) + "\n"


def _old_cboe():
    def side(o, venue=""):
        letter = chr(ord("A" if o.sign > 0 else "M") + o.day.month - 1)
        return f"{o.day:%y %b} {o.k:.2f} (XYZ{o.day:%y%d}{letter}{o.k}{venue}),0.0,pc,{o.bid},{o.ask},2,17,"

    top = "XYZ (Xyz Index),5010.25,+2.17,\nJan 04 2027 @ 16:15 ET,Bid,5010,Ask,5011,Size,1x2,Vol,33,\n"
    top += "Calls,Last Sale,Net,Bid,Ask,Vol,Open Int,Puts,Last Sale,Net,Bid,Ask,Vol,Open Int,\n"
    return top + "".join(f"{side(c, venue)}{side(p, venue)}\n" for c, p in PAIRS for venue in ("", "-E"))


def _yahoo_page():
    header = "Contract Name\tLast Trade Date (EST)\tStrike\tLast Price\tBid\tAsk\t% Change\tVolume\tImplied Volatility"
    row = "XYZ{occ}\t12/30/2026 3:59 PM\t{k:,.2f}\t0.00\t{bid:,.2f}\t{ask:,.2f}\t0.00%\t-\t{pct:.3f}%"
    return "".join(
        long(f"{name}\nIn The Money\n{header}", row, OPTIONS[i::2]) for i, name in enumerate(("Calls", "Puts"))
    )


class Download(NamedTuple):
    text: str
    options: dict = {}  # noqa: RUF012
    holds: str = "prices vols spot"


DATE = {"date": "2027-01-04"}
BOTH = DATE | {"spot": SPOT}
CBOE = "Expiration Date,Calls,Last Sale,Net,Bid,Ask,{0},IV,Open Int,Strike,Puts,Last Sale,Net,Bid,Ask,{0},IV,Open Int"
CBOE_ROW = "XYZ{c.occ},0,0,{c.bid},{c.ask},19,{c.iv},44,{c.k:.3f},XYZ{p.occ},0,0,{p.bid},{p.ask},0,{p.iv},2"
NSE = paired(
    "CALLS,,PUTS\n,OI,VOLUME,IV,LTP,BID QTY,BID,ASK,ASK QTY,STRIKE,BID QTY,BID,ASK,ASK QTY,LTP,IV,VOLUME,OI,",
    ',"2,54,729",-,{c.pct},-,65,"{c.bid:,.2f}","{c.ask:,.2f}",65,"{c.k:,.2f}","2,925",{p.bid},{p.ask},5,-,{p.pct},-,9,',
    pairs=[pair for pair in PAIRS if pair[0].day == DAYS[1]],
)
DOWNLOADS = {
    "cboe old": Download(_old_cboe(), holds="prices spot"),
    "cboe 2019": Download(
        paired(
            f"XYZ (Xyz Inc.),5010.25,-9.82\nJan 04 2027 @ 10:55 ET,Bid,1,Ask,2,Size,2x1,Vol,46\n{CBOE.format('Vol')}",
            "{c.day:%m/%d/%Y}," + CBOE_ROW,
        )
    ),
    "cboe today": Download(
        paired(
            '\nXYZ 500 INDEX,Last: 5010.25,Change:  -29.98\n"Date: January 4, 2027 at 4:15 PM EST",Bid: 1,Ask: 2,'
            f"Size: 1*1,Volume: 0\n{CBOE.format('Volume')}",
            "{c.day:%a %b %d %Y}," + CBOE_ROW,
        )
    ),
    "cboe datashop": Download(
        long(
            "underlying_symbol,quote_date,root,expiration,strike,option_type,close,bid_size_1545,bid_1545,ask_size_1545,"
            "ask_1545,underlying_bid_1545,underlying_ask_1545,implied_volatility_1545,bid_eod,ask_eod",
            "^XYZ,2027-01-04,XYZW,{day},{k}.000,{cp},0,9,{bid},9,{ask},5010,5010.5,{iv},1,2",
        )
    ),
    "yfinance": Download(
        long(
            ",contractSymbol,lastTradeDate,strike,lastPrice,bid,ask,volume,impliedVolatility,inTheMoney,currency",
            "0,XYZ{occ},2026-12-30 14:37:12+00:00,{k}.0,1.5,{bid},{ask},2.0,{iv},True,USD",
        ),
        DATE,
        "prices vols",
    ),
    "yahoo page": Download(_yahoo_page(), BOTH),
    "nse": Download(NSE, BOTH | {"expiry": "2027-06-04"}, "prices vols spot last"),
    "nse bhavcopy": Download(
        long(
            "INSTRUMENT,SYMBOL,EXPIRY_DT,STRIKE_PR,OPTION_TYP,CLOSE,SETTLE_PR,CONTRACTS,TIMESTAMP,\n"
            "FUTIDX,XYZ,05-Mar-2027,0,XX,5020,5020,9,04-JAN-2027,\nOPTSTK,ABC,05-Mar-2027,90,CE,5,5,9,04-JAN-2027,",
            "OPTIDX,XYZ,{day:%d-%b-%Y},{k},{cp}E,1,{mid},0,04-JAN-2027,",
        ),
        {"where": "symbol=XYZ"},
        "mids",
    ),
    "nse udiff": Download(
        long(
            "TradDt,BizDt,FinInstrmTp,TckrSymb,XpryDt,StrkPric,OptnTp,ClsPric,UndrlygPric,SttlmPric\n"
            "2027-01-04,2027-01-04,IDF,XYZ,2027-03-05,,,5020,5010.25,5020",
            "2027-01-04,2027-01-04,IDO,XYZ,{day},{k},{cp}E,1,5010.25,{mid}",
        ),
        holds="mids spot",
    ),
    "thinkorswim": Download(
        paired(
            "Stock quote and option quote for XYZ on 1/4/27 16:31:41\n\nUNDERLYING\nLAST,LX,Net Chng,BID,BX,ASK,AX\n"
            "5010.25,Q,0,5010,P,5011,P\n\nUNDERLYING EXTRA INFO\nYield,PE\n<empty>,N/A",
            ",,{c.pct}%,<empty>,{c.bid},C,{c.ask},C,{c.day:%-d %b %y},{c.k},{p.bid},C,{p.ask},C,{p.pct}%,0,,",
            "\n{c.day:%-d %b %y}  ({c.days})  100 (Weeklys)\n"
            ",,Impl Vol,Volume,BID,BX,ASK,AX,Exp,Strike,BID,BX,ASK,AX,Impl Vol,Volume,,",
        )
    ),
    "schwab": Download(
        long(
            "Symbol,Last,Bid,Ask,Volume",
            "XYZ {day:%m/%d/%Y} {k:.2f} {cp},--,${bid},${ask},0",
        ),
        BOTH,
        "prices spot",
    ),
    "ibkr": Download(
        long(
            "Financial Instrument,Bid,Ask,Last,Implied Vol. %", "XYZ {day:%b%d'%y} {k} {kind},{bid},{ask},C1.2,{pct}%"
        ),
        BOTH,
    ),
    "ibkr api": Download(
        long(
            "symbol,lastTradeDateOrContractMonth,strike,right,bid,ask,undPrice,tradingClass",
            "XYZ,{day:%Y%m%d},{k},{cp},{bid},{ask},5010.25,XYZW",
        ),
        DATE,
        "prices spot",
    ),
    "nasdaq": Download(
        paired(
            ",Calls,,,,,Puts\nExp. Date,Last,Bid,Ask,Volume,Strike,Last,Bid,Ask,Volume",
            "{c.day:%b %-d},--,{c.bid},{c.ask},--,{c.k},--,{p.bid},{p.ask},3",
            "{c.day:%B %-d, %Y}",
        ),
        BOTH,
        "prices spot",
    ),
    "optionsdx": Download(
        paired(
            "[QUOTE_UNIXTIME], [QUOTE_DATE], [UNDERLYING_LAST], [EXPIRE_DATE], [DTE], [C_IV], [C_LAST], [C_SIZE], "
            "[C_BID], [C_ASK], [STRIKE], [P_BID], [P_ASK], [P_IV], [STRIKE_DISTANCE_PCT]\n"
            "1798750800, 2026-12-31, 4000, 2027-03-05, 64, 0.3, 1, 1 x 1, 1, 2, 5000, 1, 2, 0.3, 0.1",
            "1799096400, 2027-01-04, 5010.25, {c.day}, {c.days}, {c.iv}, , 7 x 7, {c.bid}, {c.ask}, {c.k}, {p.bid}, "
            "{p.ask}, {p.iv}, 0.1",
        ),
        DATE,
    ),
    "optionmetrics": Download(
        long(
            "secid,date,symbol,exdate,last_date,cp_flag,strike_price,best_bid,best_offer,impl_volatility,ticker",
            "108105,20270104,XYZ {day:%y%m%d}{cp}{k}000,{day:%Y%m%d},20261230,{cp},{k}000,{bid},{ask},{iv},XYZ",
        ),
        holds="prices vols",
    ),
    "deribit": Download(
        "instrument_name,bid_price,ask_price,mark_price,mark_iv,underlying_price,index_price\n"
        + "".join(
            f"ETH-{f'{o.day:%-d%b%y}'.upper()}-{o.k}-{o.cp},{o.bid / SPOT},{o.ask / SPOT},"
            f"0.1,{o.pct},{SPOT + o.days},{SPOT}\n"
            for o in OPTIONS
        ),
        DATE,
    ),
    "omon": Download(
        paired(
            "Calls,,,,,,Puts\nStrike,Ticker,Bid,Ask,Last,IVM,Strike,Ticker,Bid,Ask,Last,IVM",
            "{c.k},XYZ {c.day:%-m/%-d/%y} C{c.k},{c.bid},{c.ask},#N/A N/A,{c.pct},"
            "{p.k},XYZ {p.day:%-m/%-d/%y} P{p.k},{p.bid},{p.ask},#N/A N/A,{p.pct}",
            "{c.day:%-d-%b-%y} ({c.days}d); CSize 100; IDiv 2.15; R 4.43",
        ).replace("C4900", "C490"),
        holds="prices vols",
    ),
    "omon, with a heading for each side": Download(
        paired(
            "Ticker,Strike,Bid,Ask,IVM,Ticker,Strike,Bid,Ask,IVM",
            "XYZ {c.day:%-m/%-d/%y} C{c.k},{c.k},{c.bid},{c.ask},{c.pct},"
            "XYZ {p.day:%-m/%-d/%y} P{p.k},{p.k},{p.bid},{p.ask},{p.pct}",
            "Calls {c.day:%-d-%b-%y} ({c.days}d); CSize 100,,,,,Puts {c.day:%-d-%b-%y} ({c.days}d); R 4.43",
        ),
        holds="prices vols",
    ),
    "orats": Download(
        paired(
            "ticker,stkPx,expirDate,strike,cBidPx,cAskPx,pBidPx,pAskPx,trade_date",
            "XYZ,5010.25,{c.day},{c.k},{c.bid},{c.ask},{p.bid},{p.ask},2027-01-04",
        ),
        holds="prices spot",
    ),
    "polygon": Download(
        long(
            "details.ticker,last_quote.bid,last_quote.ask,implied_volatility,underlying_asset.price",
            "O:XYZ{day:%y%m%d}{cp}0{k}000,{bid},{ask},{iv},5010.25",
        ),
        DATE,
    ),
    "bloomberg tickers": Download(
        long(
            "Ticker,PX_BID,PX_ASK,PX_LAST,IVOL_MID\nXYZ US 03/05/27 C9000 Index,#N/A N/A,#N/A N/A,#N/A N/A,#N/A N/A",
            "XYZ US {day:%m/%d/%y} {cp}{k} Index,{bid},{ask},#N/A N/A,{pct}",
        ),
        BOTH,
    ),
    "named sides": Download(
        paired(
            "valuation_date,maturity_date,spot,strike,put_bid,put_ask,put_vol,call_bid,call_ask,call_vol",
            "2027-01-04,{c.day},5010.25,{c.k},{p.bid},{p.ask},12,{c.bid},{c.ask},0",
        ),
        holds="prices spot",
    ),
    "puts first, unlabelled": Download(
        paired("expiry,bid,ask,strike,bid.1,ask.1", "{c.day},{p.bid},{p.ask},{c.k},{c.bid},{c.ask}"), DATE, "prices"
    ),
    "strike in the upper header": Download(
        paired(
            "Spot:,5010.25\nAs of 04-Jan-2027\nExpiry,Strike,Puts,,,Calls,,\n,,Bid,Ask,IV,Bid,Ask,IV",
            "{c.day},{c.k},{p.bid},{p.ask},{p.pct},{c.bid},{c.ask},{c.pct}",
        )
    ),
    "blocks of calls and puts": Download(
        "".join(
            long(
                f"{kind.title()}s for {day:%B %-d, %Y}\nStrike,Bid,Ask",
                "{k},{bid},{ask}",
                [o for o in OPTIONS if (o.day, o.kind) == (day, kind)],
            )
            for day in DAYS
            for kind in ("call", "put")
        ),
        DATE,
        "prices",
    ),
    "re-saved, with a total": Download(
        long("Bid IV, Ask IV, expiry, strike, type", "{pct}%, {pct}%, {day:%Y%m%d}.0, {k}, {kind}") + "Total,1,,,\n",
        BOTH,
        "vols spot",
    ),
    "call and put prices": Download(paired("expiry,strike,call,put", "{c.day},{c.k},{c.mid},{p.mid}"), DATE, "mids"),
    "bids and asks in vol": Download(
        long("expiry,strike,type,Bid IV,Ask IV", "{day},{k},{kind},{iv},{iv}"), BOTH, "vols spot"
    ),
}
