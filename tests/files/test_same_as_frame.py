"""A random frame with awkward columns gives the same types, verdict and rules however it is stored and checked."""

import json
import os

import numpy as np
import pandas as pd
import pytest

import selbias_checks as sb
from selbias_checks.cli import main
from selbias_checks.tables.files import opening
from selbias_checks.tables.sources import as_table

DAYS, ROWS_A_DAY = 9, 120
START = pd.Timestamp("2025-03-10")
GATE = {"batch_by": "at", "every": "day", "exclude": "typo"}

LABELS = [
    ["1.1", "1.10", "1.2"],
    ["3.9", "3.10", "4.0"],
    ["00501", "98105", "10001"],
    ["36 months", "60 months", "12 months"],
    ["NA", "DE", "de"],
    ["None", "some", "-"],
    ["true", "false", "unknown"],
    ["6", "7", "XL"],
    ["01/02/2024", "03/02/2024", "04/02/2024"],
    ["1e3", "1000", "5"],
    ["a,b", 'say "hi"', "Köln"],
    [str(10**20 + n) for n in range(3)],
]
OTHERS = {
    "whole": lambda x: (x * 90).astype(int),
    "long": lambda x: 2**62 + (x * 3).astype(int),
    "float": lambda x: pd.Series(x * 1000).round(2).mask(x < 0.1),
    "flag": lambda x: x < 0.3,
    "padded": lambda x: [f"{v * 50:.2f}" if v > 0.1 else "n/a" for v in x],
    "grouped": lambda x: [f"${v * 5000:,.2f}" for v in x],
    "comma": lambda x: [f"{v * 50:.1f} kg".replace(".", ",") for v in x],
    "owed": lambda x: [f"{v * 50:.1f}{'-' if v < 0.5 else ''}" for v in x],
    "written": lambda x: (START + pd.to_timedelta((x * 60).astype(int), "D")).strftime("%d/%m/%Y"),
    "named": lambda x: (START + pd.to_timedelta((x * 60).astype(int), "D")).strftime("%B %d, %Y"),
    "clock": lambda x: [f"{int(v * 24)}:30:00" for v in x],
    "wait": lambda x: [f"{int(v * 9)} days 03:00:00" for v in x],
}
TIMES = [
    lambda at: at,
    lambda at: at.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
    lambda at: at.strftime("%d.%m.%Y %H:%M"),
    lambda at: at.strftime("%Y%m%d").astype(int),
    lambda at: (at - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1),
]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
}


def awkward_frame(seed):
    """The newest day has lost one label of the column `lost`."""
    rng = np.random.default_rng(seed)
    day = np.repeat(np.arange(DAYS), ROWS_A_DAY)
    at = START + pd.to_timedelta(day * 24 + rng.integers(3, 24, len(day)), "h")
    lost, *labels = (LABELS[i] for i in rng.permutation(len(LABELS))[:5])
    columns = {"at": TIMES[seed % len(TIMES)](at), "lost": rng.choice(lost, len(day))}
    columns |= {f"label{n}": rng.choice([*values, None], len(day)) for n, values in enumerate(labels)}
    columns |= {name: OTHERS[name](rng.random(len(day))) for name in map(str, rng.permutation(list(OTHERS))[:8])}
    frame = pd.DataFrame(columns).assign(typo=[f"{v * 50:.1f}" if v > 0.01 else "12O" for v in rng.random(len(day))])
    return frame[(day < DAYS - 1) | (frame["lost"] != lost[1])].reset_index(drop=True), lost[1]


def reading(source):
    table = as_table(source)
    types = {name: (column.kind, column.role, column.stray) for name, column in table.types.items()}
    values = table.sample_rows(list(types), None, 0)
    return types, values.astype({name: "string" for name in types if table.kinds[name] == "text"})


def outcome(result):
    return result.verdict, result.batch, list(map(str, result.regions))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SELBIAS_TEST_SEEDS", 2))))
def test_a_file_gives_its_frames_result(seed, tmp_path, monkeypatch, capsys):
    frame, label = awkward_frame(seed)
    types, values = reading(frame)
    expected = sb.detect_new_selection_bias(frame, **GATE)
    assert expected.verdict == "fail"
    assert label in str(expected.regions[0]) or '"' in label

    paths = [tmp_path / f"t.{suffix}" for suffix in WRITERS]
    for n, (path, write) in enumerate(zip(paths, WRITERS.values(), strict=True)):
        write(frame, path)
        # Each format takes its turn at being too large for memory, and at being checked.
        monkeypatch.setattr(opening, "MOST_BYTES_HELD", 0 if n == seed % len(paths) else 10**8)
        found_types, found_values = reading(path)
        assert found_types == types, path.name
        pd.testing.assert_frame_equal(found_values.astype(values.dtypes), values, obj=path.name)
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", 0 if seed % 3 == 0 else 10**8)
    checked = sb.detect_new_selection_bias(paths[seed % len(paths)], **GATE)
    assert outcome(checked) == outcome(expected)

    monkeypatch.undo()
    assert (
        main(
            [
                "compare",
                str(paths[(seed + 2) % len(paths)]),
                *(f"--{name.replace('_', '-')}={value}" for name, value in GATE.items()),
                "--json",
            ]
        )
        == 1
    )
    assert outcome(type(expected).from_dict(json.loads(capsys.readouterr().out))) == outcome(expected)


@pytest.mark.parametrize("most_bytes", [0, 10**8])
@pytest.mark.parametrize(
    ("numbers", "time"),
    [
        ([20250303, 0], "2025-03-03"),
        (["20250303", "n/a"], "2025-03-03"),
        ([1741000000.5, -1], "2025-03-03 11:06:40.5"),
        ([1741000000250, 0], "2025-03-03 11:06:40.25"),
        ([1741000000 * 10**9, 0], "2025-03-03 11:06:40"),
    ],
)
def test_numbers_are_times_once_they_are_asked_to_be(tmp_path, monkeypatch, most_bytes, numbers, time):
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", most_bytes)
    pd.DataFrame({"at": numbers, "hour": 2025030311}).to_parquet(path := tmp_path / "t.parquet")
    table = as_table(path)
    assert table.kinds["at"] == "number"
    for name in table.kinds:
        table.types.read_as_times(name)
    assert table.tally(["at", "hour"]) == {(pd.Timestamp(time), 2025030311): 1, (None, 2025030311): 1}


@pytest.mark.parametrize("most_bytes", [0, 10**8])
def test_the_zone_that_parquet_stores_is_the_columns_own(tmp_path, monkeypatch, most_bytes):
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", most_bytes)
    frame = pd.DataFrame({"at": pd.date_range("2025-03-03", periods=3, tz="Asia/Tokyo")})
    for suffix in ("parquet", "feather"):
        WRITERS[suffix](frame, path := tmp_path / f"t.{suffix}")
        assert as_table(path).extent("at") == as_table(frame).extent("at")


@pytest.mark.parametrize("most_bytes", [0, 10**8])
@pytest.mark.parametrize(
    ("early", "late", "value"),
    [
        (["1.1", "1.2"], "1.10", "1.10"),
        (["1.10", "1.20"], "1.1", "1.1"),
        (["12.5", "999.5"], "1,200.5", 1200.5),
        (["1,200", "1,300"], "1,5", 1.5),
        (["1,5", "2,5"], "1.5", "1.5"),
        (["1,200.5", "7"], "1,5", "1,5"),
        (["$5", "$6"], "7", "7"),
        (["01/02/2024"], "02/13/2024", pd.Timestamp("2024-02-13")),
        (["01/02/2024"], "13/02/2024", pd.Timestamp("2024-02-13")),
        (["01/01/2024"], "02/01/2024", "02/01/2024"),
    ],
)
def test_a_value_that_the_probe_missed_has_its_say(tmp_path, monkeypatch, most_bytes, early, late, value):
    monkeypatch.setattr(opening, "MOST_BYTES_HELD", most_bytes)
    pd.DataFrame({"x": [*early * 20_000, late]}).to_parquet(path := tmp_path / "t.parquet")
    assert as_table(path).tally(["x"])[(value,)] == 1
