"""Turning a view's facts into HTML. Templates escape all that they are given, and run in a thread."""

import asyncio
from urllib.parse import urlencode

import jinja2

from kuntur.manager.web import charts
from kuntur.manager.web.views import job, jobs, pool
from kuntur.manager.web.views.visit import Visit
from kuntur.protocol.message import Refusal

__all__ = ["Visit", "render"]

_VIEWS = {
    "pool": pool.overview,
    "machines": pool.machines,
    "machine": pool.machine,
    "jobs": jobs.search,
    "holds": jobs.holds,
    "job": job.detail,
}


def _link(view: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in ("", None)}
    return f"#{view}?{urlencode(given)}".removesuffix("?")


def _figure(number: float) -> str:
    return f"{number:,.{1 if abs(number) < 100 else 0}f}".removesuffix(".0")


def _counted(number: float, noun: str) -> str:
    return f"{_figure(number)} {noun}{'s' * (number != 1)}"


def _memory(megabytes: float) -> str:
    for unit, size in (("TiB", 2**20), ("GiB", 2**10)):
        if megabytes >= size:
            return f"{_figure(megabytes / size)} {unit}"
    return f"{_figure(megabytes)} MiB"


def _percent(part: float, whole: float) -> str:
    return f"{max(0, min(100, 100 * part / whole)) if whole > 0 else 0:.1f}%"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(link=_link, chart=charts.stacked)
_TEMPLATES.filters.update(figure=_figure, counted=_counted, memory=_memory, percent_of=_percent)


async def render(name: str, visit: Visit) -> str:
    if name not in _VIEWS:
        raise Refusal("The dashboard has no such page.", "not_found")
    facts = await _VIEWS[name](visit)
    return await asyncio.to_thread(lambda: _TEMPLATES.get_template(f"{name}.html").render(facts))
