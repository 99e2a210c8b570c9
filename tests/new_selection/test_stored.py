"""Learning, rolling, saving and opening a baseline."""

import functools
import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from order_batches import overlap, sales

import selbias_checks as sb

STORED = Path(__file__).parents[1] / "stored"


def test_a_saved_baseline_gives_the_same_result(baseline, batch, tmp_path):
    baseline.save(path := tmp_path / "orders.selbias")
    kept = batch[batch.age >= 30]
    direct, opened = (sb.detect_new_selection_bias(kept, given).to_dict() for given in (baseline, path))
    assert opened["options"].pop("baseline") == str(path)
    assert direct["options"].pop("baseline") is None
    assert direct == opened


def test_a_baseline_and_a_result_of_format_1_still_open():
    result = sb.detect_new_selection_bias(pd.DataFrame({"kind": ["a", "b"] * 300}), STORED / "baseline-1.selbias")
    stored = sb.BaselineResult.from_dict(json.loads((STORED / "new_selection.json").read_text()))
    assert str(result.regions[0]) == str(stored.regions[0]) == "kind = 'c'"
    assert result.baseline == stored.baseline


def test_the_file_holds_no_identifier_rare_label_or_excluded_column(history, tmp_path):
    tables = [t.assign(region=t.region.mask(t.index == 0, "Atlantis"), secret="xyzzy") for t in history]
    content = content_of(sb.learn_baseline(tables, exclude=["secret"]), tmp_path / "b")
    assert b"north" in content
    assert np.float64(history[0].age[0]).tobytes() in content
    for private in (b"example.com", b"Atlantis", b"xyzzy", np.float64(history[0].order_id[0]).tobytes()):
        assert private not in content


def test_an_identifier_that_is_named_is_watched(history, batch):
    baseline = sb.learn_baseline(history, ["order_id"])
    assert sb.detect_new_selection_bias(batch[batch.order_id < 7e8], baseline).verdict == "fail"


def test_fifty_columns_of_noise_stay_under_five_megabytes(tmp_path):
    rng = np.random.default_rng(0)
    baseline = sb.learn_baseline([pd.DataFrame(rng.normal(size=(8000, 50))) for _ in range(2)])
    baseline.add(pd.DataFrame(rng.normal(size=(8000, 50)))).save(tmp_path / "b")
    assert (tmp_path / "b").stat().st_size < 5_000_000


def test_a_rolled_baseline_forgets_the_oldest_batch_and_the_first_is_unchanged(baseline, batch):
    digest, rolled = baseline.digest, baseline.add(batch, keep=4)
    assert [b.name for b in rolled.batches] == ["2", "3", "4", "5"]
    assert baseline.digest == digest != rolled.digest


def test_a_batch_is_added_once(baseline, batch, tmp_path):
    baseline.add(batch).save(tmp_path / "b")
    once = sb.Baseline.load(tmp_path / "b")
    assert once.add(batch, name="again").digest == once.digest
    assert len(once.add(batch.assign(income=batch.income + 1)).batches) == 6
    assert len(once.add(batch.assign(placed=batch.placed + pd.Timedelta(weeks=1))).batches) == 6


def test_updates_at_the_same_time_lose_no_batch(tmp_path):
    sb.learn_baseline(sales(0)).save(path := tmp_path / "b")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda day: sb.Baseline.update(path, lambda baseline: baseline.add(sales(day))), range(1, 5)))
    assert len(sb.Baseline.load(path).batches) == 5


def test_a_history_of_format_1_judges_and_takes_in_batches_and_is_then_format_3(tmp_path):
    sb.Baseline.load(STORED / "baseline-1-history.selbias").add(sales(3)).save(tmp_path / "b")
    assert json.loads(zipfile.Path(tmp_path / "b", "baseline.json").read_text())["version"] == 3
    for path in (STORED / "baseline-1-history.selbias", tmp_path / "b"):
        assert sb.detect_new_selection_bias(sales(9), path).verdict == "pass"
        for rule in ("country = 'FR'", "shop >= 130"):
            gone = sb.parse_region(rule).contains(sales(9))
            assert overlap(sb.detect_new_selection_bias(sales(9)[~gone], path), sales(9), gone) == 1


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_baseline_with_counts_still_judges(version):
    result = sb.detect_new_selection_bias(sales(9).query("shop != 107"), STORED / f"baseline-{version}.selbias")
    assert [*map(str, result.regions)] == ["shop = 107"]


def content_of(baseline, path):
    baseline.save(path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("spell", [int, "{:09}x".format])
@pytest.mark.parametrize("batches", [1, 6])
def test_a_key_that_is_on_a_few_rows_of_every_batch_is_counted_and_not_stored(spell, batches, tmp_path):
    ssn = np.random.default_rng(0).integers(10**8, 10**9, 500)
    tables = [sales(day).assign(ssn=[*map(spell, np.tile(ssn, 4))]) for day in range(batches + 1)]
    rolled = functools.reduce(sb.Baseline.add, tables[1:-1], sb.learn_baseline(tables[0]))
    for baseline in (rolled, sb.learn_baseline(tables[:-1]), sb.learn_baseline(tables[0], drift=False)):
        content = content_of(baseline, tmp_path / "b")
        assert not any(str(n).encode() in content or np.float64(n).tobytes() in content for n in ssn[::10])
        assert "ssn" not in baseline.stored_labels
    assert sb.detect_new_selection_bias(tables[-1], rolled).verdict == "pass"
    (loss,) = sb.detect_new_selection_bias(tables[-1][np.arange(2000) % 5 > 0], rolled).losses
    assert (loss.kind, loss.region, loss.rows_lost) == ("keys", None, pytest.approx(400, rel=0.3))


@pytest.mark.parametrize("drift", [True, False])
def test_no_value_of_a_mostly_distinct_column_is_stored_whatever_its_name(drift, tmp_path):
    rng = np.random.default_rng(0)
    table = sales(0).assign(
        mobile=rng.choice([212, 415, 917], 2000) * 10**7 + rng.integers(2 * 10**6, 10**7, 2000),
        pan=rng.choice([4, 5], 2000) * 10**15 + rng.integers(10**13, size=2000),
        latitude=rng.normal(40.7, 0.05, 2000).round(6),
        born=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(18_000, size=2000), "D"),
    )
    content = content_of(sb.learn_baseline(table, drift=drift), tmp_path / "b")
    for name in ("mobile", "pan", "latitude", "born", "at"):
        values = table[name].astype("datetime64[s]").astype(int) if name in ("born", "at") else table[name]
        assert not any(np.float64(value).tobytes() in content for value in values[::20]), name


def test_a_rule_never_prints_a_rounded_stand_in():
    codes = np.repeat([*range(10_001, 10_061), *range(20_001, 20_061), *range(90_001, 90_061)], 4)
    table = pd.DataFrame({"zip_code": np.random.default_rng(0).permutation(codes)})
    kept = table[table.zip_code > 50_000]
    for baseline in (sb.learn_baseline(table, drift=False), sb.learn_baseline([table, table[1:], table[2:]])):
        region, *_ = sb.detect_new_selection_bias(kept, baseline).regions
        assert (".5" not in str(region), region.contains(table).mean()) == (True, pytest.approx(2 / 3))


def test_a_limit_on_a_key_that_is_not_stored_is_still_named():
    rng = np.random.default_rng(0)
    *earlier, table = (pd.DataFrame({"customer_id": rng.integers(10**6, 10**6 + 3000, 3000)}) for _ in range(4))
    (region,) = sb.detect_new_selection_bias(table.query("customer_id < 1002400"), sb.learn_baseline(earlier)).regions
    assert (region.contains(table) == (table.customer_id >= 1002400)).mean() > 0.99


def test_a_key_is_stored_once_it_has_proved_frequent():
    tables = [sales(day).assign(item=[f"i{n % 200}" for n in range(2000)]) for day in range(5)]
    first = sb.learn_baseline(tables[0])
    rolled = functools.reduce(sb.Baseline.add, tables[1:], first)
    assert ("item" in first.stored_labels, rolled.stored_labels["item"]) == (False, 200)
    assert [batch.counts["item"]["i7"] for batch in rolled.batches] == [10] * 5


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch, baseline, tmp_path):
    baseline.save(path := tmp_path / "b")
    monkeypatch.setattr("selbias_checks.new_selection.baseline.file.MAX_BYTES", path.stat().st_size + 1)
    with pytest.raises(sb.InputError, match="unpacks to over"):
        sb.Baseline.load(path)
    with pytest.raises(sb.InputError, match="would be over"):
        baseline.save(path)


def test_one_table_is_split_in_sorted_order_and_the_newest_batches_are_used():
    table = pd.DataFrame({"week": np.arange(30)[::-1].repeat(5), "x": 1.5})
    baseline = sb.learn_baseline(table, batch_by="WEEK")
    assert [(b.name, b.rows_seen) for b in baseline.batches] == [(str(week), 5) for week in range(2, 30)]


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["baseline.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"baseline.json": json.dumps(header)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "Cannot read"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged"),
        (lambda path: rewritten(path, lambda header: header["batches"].pop()), "damaged"),
        (lambda path: rewritten(path, lambda header: header["settings"].update(drift=False)), "damaged"),
        (lambda path: rewritten(path, lambda header: header.update(version=4)), "Upgrade selbias-checks"),
    ],
)
def test_a_missing_damaged_or_newer_file_is_an_error(spoil, message, baseline, batch, tmp_path):
    baseline.save(path := tmp_path / "b")
    spoil(path)
    with pytest.raises(sb.SelbiasError, match=message):
        sb.detect_new_selection_bias(batch, path, on_inconclusive="pass")


def test_no_flipped_byte_changes_a_baseline_unnoticed(tmp_path):
    original = (STORED / "baseline-1.selbias").read_bytes()
    digest, refused = sb.Baseline.load(STORED / "baseline-1.selbias").digest, 0
    for position in range(len(original)):
        (tmp_path / "b").write_bytes(
            original[:position] + bytes([original[position] ^ 0x55]) + original[position + 1 :]
        )
        try:
            assert sb.Baseline.load(tmp_path / "b").digest == digest
        except sb.InputError:
            refused += 1
    assert refused > len(original) / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t, b: sb.detect_new_selection_bias(pd.DataFrame({"other": [1]}), b), "shares no column"),
        (lambda t, b: sb.detect_new_selection_bias(t, t), "what learn_baseline returns"),
        (lambda t, b: sb.detect_new_selection_bias(t, b, exclude=["agee"]), "Did you mean 'age'"),
        (lambda t, b: b.add(pd.DataFrame({"other": [1]})), "shares no column"),
        (lambda t, b: sb.detect_new_selection_bias(t), "Say what to compare"),
        (lambda t, b: sb.detect_new_selection_bias(t, b, batch_by="tier"), "one reference"),
        (lambda t, b: sb.detect_new_selection_bias(t, upstream=t, batch_by="tier"), "one reference"),
        (lambda t, b: sb.detect_new_selection_bias(t, b, every="day"), "every needs batch_by"),
        (lambda t, b: sb.detect_new_selection_bias(t, batch_by="placed", every="day", timezone="Mars"), "time zone"),
        (lambda t, b: b.add(t, keep=0), "keep must be"),
        (lambda t, b: sb.learn_baseline(t, drift=False).add(t), "Learn it again"),
        (lambda t, b: sb.learn_baseline([]), "at least one table"),
        (lambda t, b: sb.learn_baseline([t, t[:0]]), "Batch 2 has no rows"),
        (lambda t, b: sb.learn_baseline([t, t], drift=False), "one upstream table"),
        (lambda t, b: sb.learn_baseline([t, t], batch_by="tier"), "splits one table"),
        (lambda t, b: sb.learn_baseline(t, batch_by="score"), "belong to no batch"),
        (lambda t, b: sb.learn_baseline(t, exclude=["emial"]), "Did you mean 'email'"),
        (lambda t, b: sb.learn_baseline(t, ["agee"]), "Did you mean 'age'"),
        (lambda t, b: sb.learn_baseline(t, drift="no"), "True or False"),
        (lambda t, b: sb.learn_baseline(pd.DataFrame(np.zeros((1, 501)))), "the limit is 500"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, message, batch, baseline):
    with pytest.raises(sb.InputError, match=message):
        call(batch, baseline)


def test_the_check_loads_no_pytorch():
    code = (
        "import sys, pandas as pd, selbias_checks as sb; t = pd.DataFrame({'x': range(900)});"
        "print(sb.detect_new_selection_bias(t[200:], sb.learn_baseline([t, t])).verdict, 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "fail False\n"


def order_lines(day):
    """Order numbers rise from day to day, in two series that overlap. Some orders have many lines."""
    rng = np.random.default_rng(day)
    orders = (10**6 + 2000 * day + rng.choice(6000, 100, replace=False)).repeat(rng.choice([3, 60], 100))
    return pd.DataFrame({"order_id": orders, "invoice": [f"i{day}-{n}" for n in orders], "x": rng.random(len(orders))})


def test_the_numbers_of_orders_are_not_missed_however_the_baseline_was_rolled():
    baseline = sb.learn_baseline([order_lines(day) for day in range(9)])
    for day in range(9, 14):
        assert sb.detect_new_selection_bias(order_lines(day), baseline).verdict == "pass"
        baseline = baseline.add(order_lines(day))


def test_a_range_of_a_panels_numbers_is_named_though_none_is_stored():
    rng = np.random.default_rng(0)
    schools = rng.choice(900_000, 3000, replace=False) + 100_000
    *earlier, now = (pd.DataFrame({"school_id": schools, "score": rng.random(3000)}) for _ in range(4))
    baseline, kept = sb.learn_baseline(earlier), now.school_id < 800_000
    assert not np.isin(baseline.batches[0].columns["school_id"].values, schools).any()
    (region,) = sb.detect_new_selection_bias(now[kept], baseline).regions
    assert (region.contains(now) != kept).mean() > 0.99
    one_offs = sb.learn_baseline([batch.assign(school_id=rng.permutation(10**6)[:3000]) for batch in earlier])
    assert set(one_offs.batches[0].columns["school_id"].values) == {0}


def test_the_few_large_orders_of_the_newest_batches_are_not_missed():
    def invoices(day, large):
        numbers = [f"i{day}-{n}" for n in range(300)]
        return pd.DataFrame(
            {"invoice": np.repeat(numbers, [large] + [3] * 299), "x": np.random.default_rng(day).random(897 + large)}
        )

    baseline = sb.learn_baseline([invoices(day, 3) for day in range(8)])
    for day in range(8, 11):
        baseline = baseline.add(invoices(day, 400 if day == 9 else 3))
    assert sb.detect_new_selection_bias(invoices(11, 3), baseline).verdict == "pass"
