"""One SVG: a column of charts for each config."""

from xml.etree import ElementTree

import pygal

from kuntur.simulator.results import Results

_WIDTH, _HEIGHT = 640, 300
_STEPS = 100
_USERS_SHOWN = 8
_SVG = "http://www.w3.org/2000/svg"
_STYLE = pygal.style.Style(background="white", plot_background="white", font_family="sans-serif")


def plot(runs: dict[str, Results]) -> bytes:
    """Charts in a row have one scale, and a user has one colour throughout."""
    figures = {label: results.figures() for label, results in runs.items()}
    users = list(dict.fromkeys(name for each in figures.values() for name in each))[:_USERS_SHOWN]
    length = max(results.length for results in runs.values()) or 1.0
    rows = [
        [_cores(label, results, users, length) for label, results in runs.items()],
        [_utilisation(label, results, length) for label, results in runs.items()],
        _bars(figures, users, "mean_wait_seconds", "Mean wait, in hours", 3600),
        _bars(figures, users, "lost_core_hours", "Core-hours lost to eviction", 1),
    ]
    ElementTree.register_namespace("", _SVG)
    page = ElementTree.Element(f"{{{_SVG}}}svg", width=str(_WIDTH * len(runs)), height=str(_HEIGHT * len(rows)))
    for row, charts in enumerate(rows):
        for column, chart in enumerate(charts):
            drawn = ElementTree.fromstring(chart.render())
            drawn.attrib |= {"x": str(column * _WIDTH), "y": str(row * _HEIGHT)}
            drawn.attrib |= {"width": str(_WIDTH), "height": str(_HEIGHT)}
            page.append(drawn)
    whole: bytes = ElementTree.tostring(page, "utf-8", xml_declaration=True)
    return whole


def _options(title: str) -> dict[str, object]:
    # Without `js`, the picture would load a script from the web.
    return {"title": title, "width": _WIDTH, "height": _HEIGHT, "style": _STYLE, "js": [], "truncate_legend": 24}


def _over_time(means: list[float], length: float) -> list[tuple[float, float]]:
    return [((index + 0.5) * length / _STEPS / 3600, mean) for index, mean in enumerate(means)]


def _cores(label: str, results: Results, users: list[str], length: float) -> pygal.Graph:
    chart = pygal.XY(**_options(f"{label}: cores in use"), show_dots=False, x_title="Hours", range=(0, results.cores))
    for user in users:
        means = results.tallies[user].cores_over_time(length, _STEPS) if user in results.tallies else []
        chart.add(user.partition("@")[0], _over_time(means, length))
    return chart


def _utilisation(label: str, results: Results, length: float) -> pygal.Graph:
    chart = pygal.XY(**_options(f"{label}: utilisation, in %"), show_dots=False, x_title="Hours", range=(0, 100))
    of_each = [tally.cores_over_time(length, _STEPS) for tally in results.tallies.values()]
    chart.add("all users", _over_time([100 * sum(step) / results.cores for step in zip(*of_each, strict=True)], length))
    return chart


def _bars(
    figures: dict[str, dict[str, dict[str, float | None]]], users: list[str], key: str, title: str, unit: float
) -> list[pygal.Graph]:
    values = {label: [(each.get(user, {}).get(key) or 0) / unit for user in users] for label, each in figures.items()}
    top = max((value for some in values.values() for value in some), default=0) or 1
    charts = []
    for label, some in values.items():
        chart = pygal.Bar(**_options(f"{label}: {title.lower()}"), range=(0, top))
        for user, value in zip(users, some, strict=True):
            chart.add(user.partition("@")[0], [value])
        charts.append(chart)
    return charts
