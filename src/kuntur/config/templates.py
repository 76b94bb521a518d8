"""The templates that `use CATEGORY : Name` brings in."""

from functools import cache

from kuntur.config.defaults import data_lines

CATEGORIES = ("role", "feature", "policy", "security")


class UseTemplate:
    __slots__ = ("has_effect", "lines", "name")

    def __init__(self, name: str, lines: list[str], has_effect: bool) -> None:
        self.name = name
        self.lines = lines
        self.has_effect = has_effect


@cache
def _templates(category: str) -> dict[str, UseTemplate]:
    found: dict[str, UseTemplate] = {}
    lines: list[str] = []
    for line in data_lines(f"use-{category}.txt") if category in CATEGORIES else []:
        if line.startswith("["):
            names, _, remark = line[1:].partition("]")
            lines = []
            found |= {name.lower(): UseTemplate(name, lines, has_effect=not remark) for name in names.split()}
        else:
            lines.append(line)
    return found


def public_templates(category: str) -> list[UseTemplate]:
    return [template for key, template in sorted(_templates(category).items()) if not key.startswith("_")]


def template_text(category: str, name: str) -> str | None:
    """Both are in lower case. An empty name asks whether the category exists."""
    if not name:
        return "" if category in CATEGORIES else None
    template = _templates(category).get(name)
    if template is None:
        return None
    warning = [f"warning : The template {category.upper()} : {template.name} has no effect in Kuntur."]
    return "\n".join(template.lines if template.has_effect else template.lines + warning)
