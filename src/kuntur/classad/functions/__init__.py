"""The table of built-in functions. A family is imported when one of its names is first called."""

from __future__ import annotations

import sys

from kuntur.classad.limits import MAX_STRING, STRING_TOO_LONG, LimitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from kuntur.classad.ad import Value
    from kuntur.classad.state import State

    Apply = TypeVar("Apply", bound=Callable[..., Value])

_FAMILIES = {
    "forms": "ifThenElse eval debug unparse unresolved evalInEachContext countMatches",
    "kinds": """isUndefined isError isString isInteger isReal isBoolean isList isClassAd isAbsTime isRelTime
        int real string bool size""",
    "numbers": "floor ceil ceiling round pow quantize random",
    "lists": "member identicalMember sum avg min max anyCompare allCompare",
    "strings": """strcat join substr toUpper toLower strcmp stricmp split splitUserName splitSlotName
        versioncmp versionLT versionLE versionEQ versionGE versionGT version_in_range""",
    "string_lists": """stringListSize stringListSum stringListAvg stringListMin stringListMax stringListMember
        stringListIMember stringListSubsetMatch stringListISubsetMatch stringListsIntersect""",
    "patterns": "regexp regexpMember regexps replace replaceAll stringList_regexpMember",
    "clock": """time currentTime timeZoneOffset dayTime absTime relTime splitTime formatTime interval getYear getMonth
        getDayOfYear getDayOfMonth getDayOfWeek getDays getHours getMinutes getSeconds""",
    "jobs": "argsToList listToArgs envV1ToV2 mergeEnvironment",
    "users": "userMap userHome",
}
FUNCTION_NAMES = tuple(name for names in _FAMILIES.values() for name in names.split())
_FAMILY_OF = {name.lower(): family for family, names in _FAMILIES.items() for name in names.split()}
_TAKES_ANY_NUMBER = 0x04  # The flag of a code object that has *args.


class Function:
    """Is given the values of its arguments. Its Python signature says how many it takes."""

    __slots__ = ("apply", "fewest", "glances", "most", "takes_state")

    def __init__(self, apply: Callable[..., Value], glances: bool = False) -> None:
        code = apply.__code__
        self.apply = apply
        self.glances = glances
        self.takes_state = code.co_argcount > 0 and code.co_varnames[0] in ("state", "scope")
        named = code.co_argcount - self.takes_state
        self.fewest = named - len(apply.__defaults__ or ())
        self.most = sys.maxsize if code.co_flags & _TAKES_ANY_NUMBER else named

    def call(self, arguments: list[Value], state: State) -> Value:
        if not self.glances:
            state.weigh(arguments)
        result = self.apply(state, *arguments) if self.takes_state else self.apply(*arguments)
        if isinstance(result, str) and len(result) > MAX_STRING:
            raise LimitError(STRING_TOO_LONG)
        if isinstance(result, list):
            state.weigh(result)
        return result


class Form(Function):
    """Is given the scope and its arguments unevaluated."""

    __slots__ = ()


_TABLE: dict[str, Function] = {}


def function(*names: str, glances: bool = False) -> Callable[[Apply], Apply]:
    """Declare a function. One that `glances` takes the same time however large its arguments are."""

    def declare(apply: Apply) -> Apply:
        kind = Form if apply.__code__.co_varnames[:1] == ("scope",) else Function
        _TABLE.update(dict.fromkeys(map(str.lower, names), kind(apply, glances)))
        return apply

    return declare


def find_function(key: str, argument_count: int) -> Function | None:
    """The function of that lower-case name, if it takes so many arguments."""
    if key not in _TABLE:
        if key not in _FAMILY_OF:
            return None
        __import__(f"{__name__}.{_FAMILY_OF[key]}")
    found = _TABLE[key]
    return found if found.fewest <= argument_count <= found.most else None
