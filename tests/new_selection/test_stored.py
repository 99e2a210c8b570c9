"""Learning, rolling, saving and opening a baseline."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from order_batches import orders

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
    sb.learn_baseline(tables, exclude=["secret"]).save(tmp_path / "b")
    with zipfile.ZipFile(tmp_path / "b") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"north" in content
    assert np.float64(history[0].income[0]).tobytes() in content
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
    digest, without_east = baseline.digest, batch[batch.region != "east"]
    rolled = baseline.add(without_east, keep=4)
    assert [b.name for b in rolled.batches] == ["2", "3", "4", "5"]
    assert baseline.digest == digest != rolled.digest
    following = orders(5).query("region != 'east'")
    assert [sb.detect_new_selection_bias(following, b).verdict for b in (baseline, rolled)] == ["fail", "pass"]


def test_one_table_is_split_in_sorted_order_and_the_newest_batches_are_used():
    table = pd.DataFrame({"week": np.arange(30)[::-1].repeat(5), "x": 1.5})
    baseline = sb.learn_baseline(table, batch_by="WEEK")
    assert [(b.name, b.rows_seen) for b in baseline.batches] == [(str(week), 5) for week in range(6, 30)]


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
        (lambda path: path.unlink(), "Cannot open the baseline"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged"),
        (lambda path: rewritten(path, lambda header: header["batches"].pop()), "damaged"),
        (lambda path: rewritten(path, lambda header: header["settings"].update(drift=False)), "damaged"),
        (lambda path: rewritten(path, lambda header: header.update(version=2)), "Upgrade selbias-checks"),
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
