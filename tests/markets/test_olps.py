import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pooch
import pytest

from foliogym.core.errors import DataError, SettingError
from foliogym.markets import load_market
from foliogym.markets.datasets import olps

TEXT = b"A,B\n1.1,0.9\n1.21,0.99\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a local server offers in place of the real host, with an empty cache and no data folder."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(olps, "URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setitem(olps.DIGESTS, "djia", hashlib.sha256(TEXT).hexdigest())
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("FOLIOGYM_DATA", raising=False)
    yield folder
    server.shutdown()
    server.server_close()


def test_a_set_is_fetched_once_and_keeps_its_first_day(served):
    (served / "djia.csv").write_bytes(TEXT)
    market = load_market("olps:djia")
    np.testing.assert_allclose(market.relatives[1:], [[1.1, 0.9], [1.1, 1.1]])
    assert (market.assets, market.source, market.periods_per_year) == (("S1", "S2"), "olps:djia", 252)
    (served / "djia.csv").unlink()
    assert load_market("olps:djia").digest == market.digest


def test_a_failed_fetch_says_what_to_get_and_where_to_put_it(served, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLIOGYM_DATA", str(tmp_path / "mine"))
    place = tmp_path / "mine" / "olps" / "djia.csv"
    with pytest.raises(DataError, match="could not be fetched") as caught:
        load_market("olps:djia")
    assert str(caught.value).endswith(f"Download {olps.URL}djia.csv and save it as {place}.")
    place.parent.mkdir(parents=True)
    place.write_bytes(TEXT)
    assert len(load_market("olps:djia")) == 3


def test_a_changed_download_is_refused_and_not_kept(served, tmp_path):
    (served / "djia.csv").write_bytes(TEXT + b"1,1\n")
    with pytest.raises(DataError, match="wrong digest"):
        load_market("olps:djia")
    assert not list((tmp_path / "cache").rglob("*.csv"))


def test_a_changed_local_file_is_refused_and_left_alone(served, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLIOGYM_DATA", str(tmp_path))
    (tmp_path / "olps").mkdir()
    (tmp_path / "olps" / "djia.csv").write_text("A\n2\n")
    with pytest.raises(DataError, match="not the standard file"):
        load_market("olps:djia")
    assert (tmp_path / "olps" / "djia.csv").read_text() == "A\n2\n"


def test_a_mistyped_name_gets_the_nearest(served):
    with pytest.raises(SettingError, match="Did you mean 'nyse_o'"):
        load_market("olps:nyse-o")


@pytest.mark.parametrize(
    ("name", "days", "assets"),
    [
        ("djia", 507, 30),
        ("msci", 1043, 24),
        ("sp500", 1276, 25),
        ("tse", 1259, 88),
        ("nyse_o", 5651, 36),
        ("nyse_n", 6431, 23),
    ],
)
def test_the_real_sets_have_their_published_sizes(data_folder, name, days, assets):
    assert (data_folder / "olps" / f"{name}.csv").is_file()  # Or it would be fetched.
    market = load_market(f"olps:{name}")
    assert market.relatives[1:].shape == (days, assets)
    assert market.complete
