"""Figures on matplotlib. Each draws on `ax`, or on a new figure of one column's width, and returns the axes."""

from holevo_sdp.plot.lines import curves
from holevo_sdp.plot.maps import heatmap
from holevo_sdp.plot.regions import tradeoff

__all__ = ["curves", "heatmap", "tradeoff"]
