"""Programs write DAGs of millions of lines, nearly all in a few plain forms. This reads those several times faster.

It takes a line only if it is sound and its nodes are known. The reader does the same with it, and with all others.
"""

from __future__ import annotations

import re
from functools import lru_cache

from kuntur.dag.model import JOB, Variable
from kuntur.dag.properties import PROPERTIES
from kuntur.dag.scope import Scope
from kuntur.dag.words import BadLine, Words

_PAIR = r'(?![Qq][Uu][Ee][Uu][Ee])(\w+)="([^"\\]*)"'
_ARE_PAIRS = re.compile(rf"{_PAIR}(?:\s+{_PAIR})*").fullmatch
_PAIRS = re.compile(_PAIR).findall
_IS_WORD = re.compile(r"""[^\s"'+{@]+""").fullmatch


def take_plain_line(scope: Scope, line: str) -> bool:
    parts = line.split(None, 2)
    if len(parts) < 3 or not _IS_WORD(parts[1]):
        return False
    keyword, name, rest = parts[0].upper(), parts[1], parts[2]
    node = scope.dag.named.get(scope.prefix + name)
    if node is None:
        is_plain = keyword == JOB and _IS_WORD(rest) is not None and scope.is_free(name)
        if is_plain:
            scope.add_node(name, JOB, rest, scope.folder)
        return is_plain
    if keyword in scope.deferred:
        return False
    if keyword == "VARS" and _ARE_PAIRS(rest):
        node.variables += tuple([Variable(key, value, None) for key, value in _PAIRS(rest)])
    elif keyword in ("RETRY", "PRIORITY") and (value := _value(keyword, rest)) is not None:
        setattr(node, PROPERTIES[keyword][0], value)
    elif keyword == "PARENT" and node.kind == JOB and rest[:6].upper() == "CHILD " and _IS_WORD(rest, 6):
        child = scope.dag.named.get(scope.prefix + rest[6:])
        if child is None or child.kind != JOB:
            return False
        scope.dag.links.append(((node,), (child,), scope.file, scope.line))
        node.children.append(child)
        child.parents.append(node)
    else:
        return False
    return True


@lru_cache(256)
def _value(keyword: str, text: str) -> object:
    """None if the line has a mistake, which the reader then reports."""
    try:
        return PROPERTIES[keyword][1](Words(text))
    except BadLine:
        return None
