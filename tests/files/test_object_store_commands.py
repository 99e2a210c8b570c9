"""The commands, with nothing on the local disk."""

import json

import fsspec
import numpy as np
import pandas as pd

from selbias_checks import Baseline
from selbias_checks.cli import main
from selbias_checks.storage import read_start, write_whole


def test_a_gate_runs_on_s3_alone_and_records_no_signature(bucket, capsys):
    for day in range(5):
        rng = np.random.default_rng(day)
        orders = pd.DataFrame({"shop": rng.choice(["a", "b", "c"][: 2 if day == 4 else 3], 600), "x": rng.random(600)})
        write_whole(f"{bucket}/{day}.parquet", orders.to_parquet())
    write_whole(rules := f"{bucket}/closed.txt", "shop = 'c'")
    baseline, today, report = f"{bucket}/orders.selbias", f"{bucket}/4.parquet", f"{bucket}/report.html"

    assert main(["baseline", f"{bucket}/[012].parquet", "--out", baseline]) == 0
    assert main(["baseline", f"{bucket}/3.parquet", "--add", "--out", baseline]) == 0
    assert [batch.name for batch in Baseline.load(baseline).batches] == [f"{day}.parquet" for day in range(4)]
    assert main(["compare", today, "--baseline", baseline, "--html", today]) == 2
    assert read_start(today, 4) == b"PAR1"
    assert main(["compare", today, "--baseline", baseline]) == 1
    capsys.readouterr()

    today, baseline, rules = map(fsspec.filesystem("s3").sign, (today, baseline, rules))
    flags = ["--baseline", baseline, "--known-regions", f"@{rules}", "--json", "--html", report]
    assert main(["compare", today, *flags]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["verdict"] == "pass"
    assert "Signature" not in out + err + read_start(report, 10_000_000).decode()
