"""The templates that `use CATEGORY : Name` brings in."""

from functools import cache

from kuntur.config.defaults import data_lines

CATEGORIES = ("role", "feature", "policy", "security")


@cache
def templates(category: str) -> dict[str, tuple[str, str]]:
    """The spelling and the text of each template of a category, by name in lower case."""
    bodies: dict[str, list[str]] = {}
    for line in data_lines(f"use-{category}.txt"):
        if line.startswith("["):
            body = bodies[line.strip("[]")] = []
        else:
            body.append(line)
    return {name.lower(): (name, "\n".join(body)) for names, body in bodies.items() for name in names.split()}


def template_text(category: str, name: str) -> str | None:
    if category not in CATEGORIES:
        return None
    if not name:
        return ""
    found = templates(category).get(name)
    return found[1] if found else None
