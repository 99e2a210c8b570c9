"""Each finding's rows batch by batch, against what was expected, and where in the batch the largest one lies."""

import math
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from selbias_checks.new_selection.result import BaselineResult, Loss
from selbias_checks.report.figure import BLUE, GREY, INK, VERMILION, ReportFigure, caption, name_ticks, percent_tick
from selbias_checks.report.profile_plots import draw_profile
from selbias_checks.wording import percent

_ACROSS = 3
_ROW_HEIGHT = 4.2
_MAX_TICKS = 7  # More labels would overlap.
_YEAR_OF_AN_HOUR = re.compile(r"^\d{4}-(?=\d\d-\d\d \d\d:\d\d$)")


def draw(result: BaselineResult, figure: ReportFigure) -> None:
    profiles = result.profiles[:2]
    # A stored result of the first format has shares and no counts.
    losses = [loss for loss in result.losses if loss.counts and not loss.batch] or [
        x for x in result.losses[:1] if x.shares and not x.counts
    ]
    if not (count := len(profiles) + len(losses)):
        return
    rows = math.ceil(count / _ACROSS)
    figure.set_figheight(max(figure.get_figheight(), rows * _ROW_HEIGHT))
    panels = [figure.add_subplot(rows, math.ceil(count / rows), n + 1) for n in range(count)]
    narrow = count / rows > 2
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    for axes, profile in zip(panels, profiles, strict=False):
        draw_profile(axes, profile, "expected", narrow)
    for axes, loss in zip(panels[len(profiles) :], losses, strict=True):
        if loss.counts:
            _draw_counts(axes, loss, [*result.baseline.batches, result.batch or "this"], narrow)
        else:
            _draw_shares(axes, loss, [*result.baseline.batches, "this"])


def name_batches(axes: Axes, names: Sequence[str], narrow: bool = False) -> None:
    """Some of the names, and always the last."""
    shown = range(len(names) - 1, -1, -math.ceil(len(names) / _MAX_TICKS))[::-1]
    name_ticks(axes, [_YEAR_OF_AN_HOUR.sub("", names[n]) for n in shown], narrow, shown)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _draw_counts(axes: Axes, loss: Loss, names: Sequence[str], narrow: bool) -> None:
    places = np.arange(len(names))
    axes.bar(places, loss.counts, 0.75, color=[BLUE] * (len(names) - 1) + [VERMILION], label="found")
    axes.stairs(loss.expected_counts, np.append(places, len(names)) - 0.5, baseline=None, color=INK, label="expected")
    axes.axvspan(len(names) - 1.5, len(names) - 0.5, fc=(VERMILION, 0.08), ec=(VERMILION, 0.35), hatch="//", lw=0)
    name_batches(axes, names, narrow)
    axes.set_xlim(-0.6, len(names) - 0.4)
    title = {"gap": "The same stretch of each batch", "volume": "All rows", "repeat": "New rows"}.get(loss.kind)
    caption(axes, title or f"Rows with {loss.name}", "batch", "rows", narrow=narrow)


def _draw_shares(axes: Axes, loss: Loss, names: Sequence[str]) -> None:
    shares = [*loss.shares, loss.observed_share]
    bars = axes.bar(range(len(shares)), shares, 0.7, color=[BLUE] * len(loss.shares) + [VERMILION])
    shown = [percent(share) * (len(shares) <= _MAX_TICKS or n == len(loss.shares)) for n, share in enumerate(shares)]
    axes.bar_label(bars, shown, fontsize=9, color=GREY, padding=2)
    name_ticks(axes, names)
    axes.yaxis.set_major_formatter(percent_tick)
    axes.margins(y=0.1)
    caption(axes, "Share of such rows", "table", "share of all rows")
