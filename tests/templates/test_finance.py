import csv
import json
import re
import sys
import threading
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import empyrical
import numpy as np
import pandas as pd
import pytest
import talib
from statsmodels.tsa.arima.model import ARIMA
from support import uzda

from uzda import Agent
from uzda.cli.starting import TEMPLATES
from uzda.testing import ScriptedModel, call

HOME = TEMPLATES / "finance"
PRICES = pd.DataFrame({it.stem: pd.read_csv(it, index_col="Date").Close for it in HOME.glob("data/prices/*.csv")})
SHARES, CASH = pd.Series({"ANVIL": 200, "BRINE": 300, "COMET": 120}), 55000


@pytest.fixture
def code(monkeypatch):
    """The template's modules, under names that other templates may also use."""
    names = "market", "indicators", "risk", "analysis", "orders"
    for name in names:
        monkeypatch.delitem(sys.modules, name, raising=False)
    with monkeypatch.context() as patch:  # left on the path, its `report` would be taken for an installed library
        patch.syspath_prepend(HOME)
        modules = {name: import_module(name) for name in names}
    yield SimpleNamespace(**modules)
    for name in names:
        del sys.modules[name]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.delenv("MARKET_URL", raising=False)
    uzda("new", "finance", tmp_path / "desk")
    return tmp_path / "desk"


def review(desk):
    moods = [call("finish", mood=it) for it in ("good", "neutral", "bad", "bad")]
    return Agent.load(desk, model=ScriptedModel(call("finish", wish="review"), *moods)).run_sync("Review it.")


def measured(code, shares=SHARES, cash=CASH):
    stocks = [
        {"symbol": name, "shares": count, "closes": [*PRICES[name]], "figures": None, "headlines": []}
        for name, count in shares.items()
    ]
    return code.risk.measure(code.market.Market(cash=cash, days=[*PRICES.index], index=[*PRICES.INDEX], stocks=stocks))


@pytest.mark.parametrize("days", [60, 253])
@pytest.mark.parametrize("symbol", sorted(PRICES))
def test_every_point_of_every_indicator_agrees_with_ta_lib(code, symbol, days):
    ours, closes = code.indicators, np.array(PRICES[symbol][-days:])
    upper, _, lower = talib.BBANDS(closes, 20)
    theirs = talib.SMA(closes, 50), talib.RSI(closes), *talib.MACD(closes)[:2], lower, upper
    plain = closes.tolist()
    mine = ours.sma(plain, 50), ours.rsi(plain), *ours.macd(plain), *ours.bollinger(plain)
    for got, wanted in zip(mine, theirs, strict=True):
        assert got == pytest.approx(wanted[~np.isnan(wanted)].tolist(), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("symbol", SHARES.index)
def test_the_forecast_and_its_interval_agree_with_statsmodels(code, symbol):
    logs = 100 * np.log(PRICES[symbol].to_numpy())  # its optimiser is rough on small numbers
    fitted = ARIMA(logs, order=(0, 1, 0), trend="t").fit().get_forecast(21).summary_frame(alpha=0.05)
    wanted = np.exp(fitted[["mean_ci_lower", "mean", "mean_ci_upper"]].to_numpy().T / 100)
    np.testing.assert_allclose(code.indicators.forecast([*PRICES[symbol]]), wanted, rtol=1e-4)


def test_the_risk_figures_agree_with_empyrical(code):
    risk, moves = measured(code), PRICES.pct_change().dropna()
    worth = PRICES[SHARES.index] * SHARES
    daily = (worth.sum(axis=1) + CASH).pct_change().dropna()
    assert risk.var == pytest.approx(-empyrical.value_at_risk(daily, 0.05))
    assert risk.sharpe == pytest.approx(empyrical.sharpe_ratio(daily, risk_free=0.03 / 252))
    assert risk.beta == pytest.approx(empyrical.beta(daily, moves.INDEX))
    assert risk.drawdown == pytest.approx(-empyrical.max_drawdown(daily))
    np.testing.assert_allclose([it.correlations for it in risk.positions.values()], moves[SHARES.index].corr())
    exposed = sum(worth[it].iloc[-1] * empyrical.beta(moves[it], moves.INDEX) for it in SHARES.index) / risk.value
    np.testing.assert_allclose(risk.shocks, [(it, it * exposed) for it in (0.1, 0.3, 0.4)])


def test_the_decided_sales_are_just_enough_to_restore_the_limit(code, desk):
    result = review(desk)
    sales = pd.Series({it.args["symbol"]: it.args["shares"] for it in result.decisions})
    assert sales.index[0] == "COMET" and not (desk / "orders").exists()
    after = measured(code, SHARES.sub(sales, fill_value=0), CASH + (sales * PRICES.iloc[-1]).sum())
    assert 0.149 < after.worst_loss <= 0.15


@pytest.mark.parametrize(
    "text",
    ["Buy $500 ANVIL", "Buy 1.5 ANVIL", "Buy 1 000 ANVIL", "Buy 5 ANVILS", "Buy 5 ANVIL and BRINE", "Buy 0 ANVIL"],
)
def test_an_unclear_order_is_not_guessed(code, text):
    assert code.orders.asked_for("buy", text, ["ANVIL", "BRINE"]) is None


def test_text_from_data_stays_text_in_the_report(desk):
    headline = '</td><script>alert(1)</script><img src=x onerror="alert(2)"> &amp; Ко'
    with (desk / "data/news.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([("Date", "Symbol", "Headline"), ("2026-06-29", "ANVIL", headline)])
    assert review(desk).status == "done"
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(next(desk.glob("reports/*.html")).read_text("utf-8"))
    assert headline in texts and not {"script", "img"} & {*tags}
    assert tags.count("svg") == 10


def test_prices_give_the_same_review_newest_first_and_in_a_russian_spelling(desk):
    before = review(desk).output.splitlines()[:-1]
    rows = [f"{pd.Timestamp(day):%d.%m.%Y};{str(it).replace('.', ',')};1" for day, it in PRICES.COMET[::-1].items()]
    (desk / "data/prices/COMET.csv").write_text("\r\n".join(["Котировки", "Дата;Цена;Объём", *rows]), "utf-8-sig")
    assert review(desk).output.splitlines()[:-1] == before


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("prices/COMET.csv", lambda rows: [*rows, "2026-06-30,1.00"], "two prices for 2026-06-30"),
        ("prices/COMET.csv", lambda rows: rows[:-30], "COMET end on"),
        ("prices/COMET.csv", lambda rows: rows[::2], "not daily"),
        ("prices/COMET.csv", lambda rows: rows[:20], "19 days"),
        ("prices/COMET.csv", lambda rows: [*rows, "2026-07-01,0"], "Line 255"),
        ("positions.csv", lambda rows: [*rows, "DELTA,,5"], "no prices for DELTA"),
        ("positions.csv", lambda rows: [*rows, "../news,,5"], "Line 6"),
    ],
)
def test_data_that_would_give_wrong_figures_goes_to_a_person_with_its_cause(desk, name, edit, cause):
    path = desk / "data" / name
    path.write_text("\n".join(edit(path.read_text().splitlines())))
    assert cause in review(desk).requests[0].why


def test_a_portfolio_of_forty_stocks_passes_whole_between_the_agents(desk):
    for number in range(40):
        (desk / f"data/prices/S{number}.csv").write_bytes((desk / "data/prices/BRINE.csv").read_bytes())
    (desk / "data/positions.csv").write_text("Symbol,Qty\n" + "".join(f"S{it},1\n" for it in range(40)))
    assert f"worth {40 * PRICES.BRINE.iloc[-1]:,.2f}" in review(desk).output


@pytest.fixture
def api(monkeypatch):
    replies = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = replies[parse_qs(urlsplit(self.path).query)["symbol"][0]]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MARKET_URL", f"http://127.0.0.1:{server.server_port}/daily?symbol={{symbol}}&key=hush-7")
        yield replies
        server.shutdown()


def test_the_market_api_serves_prices_that_have_no_file(desk, api):
    before = review(desk).output.splitlines()[:-1]
    (desk / "data/prices/COMET.csv").unlink()
    adjusted = pd.DataFrame({"close": 1, "adjusted_close": PRICES.COMET[::-1]})
    api["COMET"] = 200, adjusted.to_csv(index_label="timestamp")
    assert review(desk).output.splitlines()[:-1] == before


@pytest.mark.parametrize(
    ("reply", "cause"),
    [((429, ""), "answered 429 for COMET"), ((200, '{"error": "hush-7"}'), "reply for COMET.*columns")],
)
def test_a_failure_of_the_api_is_named_and_its_key_is_not(desk, api, reply, cause):
    (desk / "data/prices/COMET.csv").unlink()
    api["COMET"] = reply
    result = review(desk)
    assert re.search(cause, result.requests[0].why)
    assert "hush-7" not in json.dumps(uzda("show", result.run, "--json").json["events"])
