"""The chart of use over time. It holds no user's text, no script and no style: the page's stylesheet colours it."""

import pygal
from markupsafe import Markup
from pygal.etree import etree

_AGES = {
    "hour": ("1 h", "45 min", "30 min", "15 min"),
    "day": ("24 h", "18 h", "12 h", "6 h"),
    "week": ("7 days", "6 days", "5 days", "4 days", "3 days", "2 days", "1 day"),
    "month": ("30 days", "20 days", "10 days"),
    "year": ("12 months", "9 months", "6 months", "3 months"),
}


def stacked(span: str, capacity: list[float], series: list[list[float]]) -> Markup:
    ages, labels = _AGES[span], [""] * (len(capacity) - 1) + ["now"]
    for number, age in enumerate(ages):
        labels[number * len(labels) // len(ages)] = f"{age} ago"
    top = max(1, *capacity, *map(sum, zip(*series, strict=True)))
    chart = pygal.StackedLine(
        width=1000,
        height=230,
        margin=8,
        margin_left=4,
        range=(0, top),
        max_scale=6,
        x_labels=labels,
        x_labels_major=list(filter(None, labels)),
        truncate_label=-1,
        fill=True,
        show_dots=False,
        show_legend=False,
        show_minor_x_labels=False,
        js=[],
        css=[],
    )
    for values in series or [[0.0] * len(labels)]:
        chart.add("", values)
    svg = chart.render_tree()
    for parent in list(svg.iter()):
        for child in list(parent):
            if child.tag in ("defs", "title") or "overlay" in child.get("class", ""):
                parent.remove(child)
    del svg.attrib["id"]
    return Markup(etree.tostring(svg, encoding="unicode"))
