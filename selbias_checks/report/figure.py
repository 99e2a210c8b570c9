"""The figure, colours and lettering that all plots share. Neither pyplot nor rcParams is touched."""

import functools
import io
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From the Okabe-Ito palette, which stays distinct under colour blindness. Line styles and hatching back it up.
BLUE, SKY, VERMILION, ORANGE = "#0072B2", "#56B4E9", "#D55E00", "#E69F00"
INK, GREY, PALE = "#1c2127", "#6b737c", "#e4e7ea"

_FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Hiragino Sans",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
    "Nirmala UI",
)


class ReportFigure(Figure):
    """A figure that a notebook can show without pyplot."""

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()

    def panels(self, count: int) -> list[Axes]:
        panels = [self.add_subplot(1, count, n + 1) for n in range(count)]
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=9)
        return panels


def caption(axes: Axes, title: str, x: str, y: str, narrow: bool = False) -> None:
    """Title and label a panel, `narrow` if it is one of three, with a legend below. The labels may be column names."""
    axes.set_title(_drawable(title, 34 if narrow else 56), loc="left", fontsize=11, **_literal())
    axes.set_xlabel(_drawable(x, 38 if narrow else 60), fontsize=10, **_literal())
    axes.set_ylabel(_drawable(y, 42), fontsize=10, **_literal())
    if axes.get_legend_handles_labels()[0]:
        slanted = any(label.get_rotation() for label in axes.get_xticklabels())
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=8.5 if slanted else 4.8,
            ncols=2 if narrow else 3,
            frameon=False,
            fontsize=9,
            columnspacing=1.2,
            handlelength=1.6,
        )


def name_ticks(axes: Axes, names: Sequence[str], narrow: bool = False, places: Sequence[int] = ()) -> None:
    """Name these places on the x axis, or else 0, 1, ..."""
    short = [
        _drawable(name if len(name) <= 12 else f"{name[:6]}\N{HORIZONTAL ELLIPSIS}{name[-5:]}", 60) for name in names
    ]
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        if sum(map(len, short)) > (22 if narrow else 45)
        else {}
    )
    axes.set_xticks(places or range(len(names)), short, fontsize=8, **slant, **_literal())


def label_at(axes: Axes, text: str, x: float, y: float) -> None:
    """Write a line that may hold users' labels above and to the right of a point."""
    backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
    axes.text(x, y, _drawable(text, 80), fontsize=8, color=INK, va="bottom", bbox=backing, clip_on=True, **_literal())


def _literal() -> dict[str, Any]:
    """Text properties under which a name is drawn as it is written, dollar signs included."""
    return {"fontfamily": _installed_fonts()[0], "parse_math": False, "usetex": False}


def _drawable(text: str, width: int) -> str:
    """At most two lines, with an escape such as \\u540d for a letter that no installed font has."""
    known = _installed_fonts()[1]
    letters = (c if ord(c) in known else ascii(c)[1:-1] for c in " ".join(text.split()))
    return textwrap.fill("".join(letters), width, max_lines=2, placeholder=" ...")


@functools.cache
def _installed_fonts() -> tuple[list[str], frozenset[int]]:
    """The families to draw with, and the characters that they cover."""
    installed = font_manager.get_font_names()
    families = [family for family in _FONTS if family in installed]
    fonts = [
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[name]))) for name in families
    ]
    return families, frozenset(code for font in fonts for code in font.get_charmap())


def percent_tick(share: float, _: float) -> str:
    return f"{100 * share:g}%"
