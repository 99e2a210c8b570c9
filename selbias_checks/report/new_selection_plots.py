"""The largest missing region in the baseline and in the table, and its share batch by batch."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from selbias_checks.new_selection.result import BaselineResult, Profile
from selbias_checks.report.figure import BLUE, GREY, INK, SKY, VERMILION, ReportFigure, caption, name_ticks
from selbias_checks.report.outline import percent


def draw(result: BaselineResult, figure: ReportFigure) -> None:
    if not result.losses:
        return
    by_batch = bool(result.losses[0].shares)
    profiles = result.profiles[:2]
    panels = figure.panels(len(profiles) + by_batch)
    source = "upstream" if not result.baseline.drift else "earlier batches" if by_batch else "expected"
    for axes, profile in zip(panels, profiles, strict=False):
        _draw_profile(axes, profile, source, narrow=len(panels) > 2)
    if by_batch:
        _draw_batches(panels[-1], result)


def _draw_profile(axes: Axes, profile: Profile, source: str, narrow: bool) -> None:
    if profile.labels:
        places = np.arange(len(profile.labels))
        edges = np.append(places, len(places)) - 0.5
        axes.bar(places - 0.2, profile.expected, 0.4, color=SKY, label=source)
        axes.bar(places + 0.2, profile.observed, 0.4, color=INK, label="this table")
        name_ticks(axes, profile.labels, narrow)
    else:
        edges = np.array(profile.edges)
        if profile.dates:
            edges = date2num(edges.astype("datetime64[s]"))
            axes.xaxis.set_major_locator(locator := AutoDateLocator(tz="UTC", maxticks=7))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz="UTC"))
        axes.stairs(profile.expected, edges, fill=True, color=SKY, label=source)
        axes.stairs(profile.observed, edges, color=INK, linewidth=1.5, label="this table")
    changes = np.flatnonzero(np.diff([0, *profile.inside, 0]))
    for n, (start, stop) in enumerate(zip(changes[::2], changes[1::2], strict=True)):
        label = None if n else "missing"
        axes.axvspan(
            edges[start], edges[stop], fc=(VERMILION, 0.08), ec=(VERMILION, 0.35), hatch="//", lw=0, label=label
        )
    axes.yaxis.set_major_formatter(_percent_tick)
    title = f"Where {profile.among}" if profile.among else "Where rows are missing"
    caption(axes, title, profile.title, "share of all rows", narrow=narrow)


def _percent_tick(share: float, _: float) -> str:
    return f"{100 * share:g}%"


def _draw_batches(axes: Axes, result: BaselineResult) -> None:
    loss = result.losses[0]
    shares = [*loss.shares, loss.observed_share]
    bars = axes.bar(range(len(shares)), shares, 0.7, color=[BLUE] * len(loss.shares) + [VERMILION])
    shown = [percent(share) if len(shares) <= 7 or n == len(loss.shares) else "" for n, share in enumerate(shares)]
    axes.bar_label(bars, shown, fontsize=9, color=GREY, padding=2)
    name_ticks(axes, [*(result.baseline.batches if result.baseline.drift else ["upstream"]), "this"])
    axes.yaxis.set_major_formatter(_percent_tick)
    axes.margins(y=0.1)
    caption(axes, "Share of such rows", "batch" if result.baseline.drift else "table", "share of all rows")
