"""The rows that each rule dropped, the groups that were hit hardest, and where the largest rule cuts."""

from matplotlib.axes import Axes

from selbias_checks.new_selection.kept import Group
from selbias_checks.new_selection.result import BaselineResult
from selbias_checks.report.figure import (
    GREY,
    INK,
    SKY,
    VERMILION,
    ReportFigure,
    caption,
    label_at,
    name_ticks,
    percent_tick,
)
from selbias_checks.report.profile_plots import draw_profile
from selbias_checks.report.upstream_words import GROUPS_SHOWN
from selbias_checks.wording import rough_percent

_PANELS = 3


def draw(result: BaselineResult, figure: ReportFigure) -> None:
    if not result.losses and not (result.keys and result.keys.lost):
        return
    profiles = result.profiles[: _PANELS - 1 - bool(result.groups)]
    panels = figure.panels(1 + bool(result.groups) + len(profiles))
    narrow = len(panels) == _PANELS
    _draw_counts(panels[0], result, narrow)
    if result.groups:
        _draw_groups(panels[1], result, narrow)
    for axes, profile in zip(panels[len(panels) - len(profiles) :], profiles, strict=True):
        draw_profile(axes, profile, "upstream", narrow)


def _draw_counts(axes: Axes, result: BaselineResult, narrow: bool) -> None:
    counts = {str(n): loss.rows_lost for n, loss in enumerate(result.losses, 1)}
    if keys := result.keys:
        counts |= {"accepted": keys.accepted} if keys.accepted else {}
        counts["no rule"] = keys.lost - sum(counts.values())
    colours = [VERMILION if name.isdecimal() else GREY for name in counts]
    bars = axes.bar(range(len(counts)), list(counts.values()), 0.7, color=colours)
    axes.bar_label(bars, [f"{count:,}" for count in counts.values()], fontsize=9, color=GREY, padding=2)
    name_ticks(axes, list(counts), narrow)
    axes.margins(y=0.1)
    caption(axes, "Lost rows by rule", "rule", "rows", narrow=narrow)


def _draw_groups(axes: Axes, result: BaselineResult, narrow: bool) -> None:
    """Each bar has its words above it, where a long label has room."""
    groups = result.groups[:GROUPS_SHOWN]
    colours = [VERMILION if group.hit else SKY for group in groups]
    axes.barh(range(len(groups)), [group.kept_share for group in groups], 0.35, color=colours)
    for n, group in enumerate(groups):
        words = f"{group.name[:30]}: {rough_percent(group.kept_share)}{_cause(group, result)}"
        label_at(axes, words, 0.01, n - 0.22)
    axes.axvline(1 - result.lost_fraction, color=INK, linestyle=":", linewidth=1, label="all rows")
    axes.set(xlim=(0, 1), ylim=(max(len(groups), 3) - 0.5, -0.8), yticks=[])
    axes.xaxis.set_major_formatter(percent_tick)
    caption(axes, "Who was hit hardest", "share kept", "", narrow=narrow)


def _cause(group: Group, result: BaselineResult) -> str:
    causes = dict.fromkeys(result.options["known_regions"], " (accepted)")
    causes |= {loss.name: f" (rule {n})" for n, loss in enumerate(result.losses, 1)}
    return causes.get(group.rule, "")
