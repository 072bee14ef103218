"""The look that the figures share."""

import itertools
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Inches, for one column of a journal.
WIDTH, HEIGHT = 4.2, 3.1

# A label of this many characters fits along the height of the axes.
LABEL_LENGTH = 28


class Style(NamedTuple):
    """How one bound is drawn. Dashes are in line widths, and a higher layer lies on top."""

    label: str
    color: str
    dashes: tuple[float, ...]
    marker: str
    layer: float
    width: float = 1.5

    def line(self) -> dict[str, Any]:
        """The keywords for a line without markers."""
        linestyle = (0, self.dashes) if self.dashes else "-"
        return {
            "label": literal(self.label),
            "color": self.color,
            "linestyle": linestyle,
            "linewidth": self.width,
            "zorder": self.layer,
        }

    def marked_line(self) -> dict[str, Any]:
        """Markers are hollow, so that those below them show."""
        return self.line() | {"marker": self.marker, "fillstyle": "none"}


# Bounds often coincide, so each has its own dashes and marker as well as a colour that colour-blind readers can tell
# apart. The sparser its dashes, the higher a line lies.
STYLES = {
    "sld": Style("SLD", "#555555", (1, 1.2), "v", layer=2.6),
    "rld": Style("RLD", "#009E73", (3, 3), "^", layer=2.5),
    "holevo": Style("Holevo", "#0072B2", (), "o", layer=2.2),
    "gill_massar": Style("Gill-Massar", "#CC79A7", (4, 2, 1, 2), "s", layer=2.4),
    "nagaoka_hayashi": Style("Nagaoka-Hayashi", "#D55E00", (5, 2.5), "D", layer=2.3),
    "most_informative": Style("Most informative", "#E69F00", (), "p", layer=2.1, width=2.8),
}

# For labels that the user chose. The lengths have no common factor, so a style does not come back soon.
_OTHER_COLORS = ("#882255", "#56B4E9", "#999933", "#332288", "#000000")
_OTHER_DASHES = ((6, 1.5), (2, 1), (6, 1.5, 1, 1.5, 1, 1.5))
_OTHER_MARKERS = ("<", ">", "h", "d", "P", "X", "*")
_TOP_LAYER = 2.7


def styles_for(names: Iterable[str]) -> dict[str, Style]:
    others = zip(*map(itertools.cycle, (_OTHER_COLORS, _OTHER_DASHES, _OTHER_MARKERS)), strict=False)
    styles = {}
    for name in names:
        if name in STYLES:
            styles[name] = STYLES[name]
        else:
            color, dashes, marker = next(others)
            styles[name] = Style(name, color, dashes, marker, _TOP_LAYER)
    return styles


def literal(text: str) -> str:
    """The user's text on lines that fit, in a form that matplotlib shows as it is."""
    shown = textwrap.fill(text, LABEL_LENGTH).replace("$", r"\$")
    # A legend leaves out a label that starts with an underscore.
    return f" {shown}" if shown.startswith("_") else shown


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(WIDTH, HEIGHT), layout="constrained")[1]
