"""Expected and found rows along one condition of a missing region."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from selbias_checks.new_selection.search.plotted import Profile
from selbias_checks.report.figure import INK, SKY, VERMILION, caption, name_ticks, percent_tick


def draw_profile(axes: Axes, profile: Profile, source: str, narrow: bool) -> None:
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
    axes.yaxis.set_major_formatter(percent_tick)
    title = f"Where {profile.among}" if profile.among else "Where rows are missing"
    caption(axes, title, profile.title, "share of all rows", narrow=narrow)
