"""The case studies run through both frameworks, and the weights do what their example claims."""

import gzip
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_both_frameworks_agree_on_the_penguins(example):
    penguins = example("penguins")
    study = pd.DataFrame(penguins["study"](*pair, "exp") for pair in list(penguins["pairs"]())[::3])
    assert list(study.rows) == [121, 57, 101]
    assert list(study.GX) == list(study.Pandera)
    assert study["cosine to LDA"].between(-1, 1).all()


def test_a_catalogue_with_a_magnitude_limit_lacks_far_dim_stars(example, rng, tmp_path, monkeypatch, capsys):
    distances = 10 ** rng.normal(2.3, 0.5, 3000)
    magnitudes = rng.normal(5, 2.5, 3000) + 5 * np.log10(distances) - 5
    stars = [
        (f"<distance>{d}</distance>", m, "<planet/>") for d, m in zip(distances, magnitudes, strict=True) if m < 12
    ]
    unusable = [("<distance/>", 9, "<planet/>"), ("", 9, "<planet/>"), ("<distance>9</distance>", 9, "")]
    systems = (f"<system>{d}<star><magV>{m}</magV>{planet}</star></system>" for d, m, planet in stars + unusable)
    (tmp_path / "systems.xml.gz").write_bytes(gzip.compress(f"<systems>{''.join(systems)}</systems>".encode()))
    monkeypatch.setattr("sys.argv", ["exoplanets.py", str(tmp_path / "systems.xml.gz")])
    example("exoplanets")["main"]()
    output = capsys.readouterr().out
    assert f"{len(stars):,} planet hosts" in output
    assert "Great Expectations: fail" in output
    assert "Pandera: fail" in output
    assert "high log10_distance and high abs_mag_v" in output


def test_weights_remove_most_of_the_bias_in_a_slope(example, seed):
    plain, weighted, truth = example("pretraining_weights")["main"](seed)
    assert abs(weighted - truth) < 0.6 * abs(plain - truth)
