"""HTCondor's language for transforming ads: SET, DEFAULT, EVALSET, EVALMACRO, COPY, RENAME, DELETE, REQUIREMENTS."""

import re
from collections.abc import Iterator

from kuntur.classad import UNDEFINED, ClassAd, ParseError, Value, is_true, parse, parse_ads, unparse
from kuntur.classad.meter import METER, SLICE_STEPS
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.config.macros import Expander
from kuntur.config.reader import Definition, Reader
from kuntur.config.syntax import MacroError
from kuntur.errors import InputError
from kuntur.job_terms import UNIVERSES
from kuntur.queue.attributes import Rejected, check_names

_OLD_PREFIXES = {"copy_": "COPY", "delete_": "DELETE", "set_": "SET", "eval_set_": "EVALSET"}
_PLAIN_VERBS = frozenset({"requirements", "set", "default", "evalset"})
_MOST_PLAIN_LINES = 100
_BY_PATTERN = r"(?im)^\s*(copy|rename|delete)\s+/"


class Transform:
    """A site's transform has macros, `if` and patterns. A user's, which is `plain`, only tests and sets."""

    def __init__(self, name: str, body: str, config: Config, file: str, line: int, plain: bool = False) -> None:
        self.name = name
        self._config = config
        self._place = file, line
        self._is_plain = plain
        self._body = self._from_old_form(body) if body.lstrip().startswith("[") and not plain else body
        text = self._body if plain else self._with_macros_it_names(self._body)
        self.words = frozenset(re.findall(r"\w+", text.lower()))
        """Among these are all the attributes that it reads or writes, unless it `is_unpredictable`."""
        self.is_unpredictable = bool(
            re.search(_BY_PATTERN, text) or {"random", "eval"} & self.words or "$RANDOM" in text
        )
        if re.search(r"(?im)^\s*include\b[\w ]*:", self._body):
            raise self._mistake("it has an 'include' line")

    def _with_macros_it_names(self, text: str) -> str:
        texts, seen = [text], set[str]()
        for each in texts:
            fresh = set(re.findall(r"\$\w*\((\w+)", each.lower())) - seen
            seen |= fresh
            texts += [self._config.raw(name) or "" for name in fresh]
        return "\n".join(texts)

    def _from_old_form(self, body: str) -> str:
        try:
            ad = next(iter(parse_ads(self._config.expand(body))), ClassAd())
        except (ParseError, MacroError) as error:
            raise self._mistake(str(error)) from None
        lines = [f"REQUIREMENTS {unparse(ad['Requirements'])}"] if "Requirements" in ad else []
        for prefix, verb in _OLD_PREFIXES.items():
            for name, value in ad.items():
                if name.lower().startswith(prefix):
                    operand = value if verb == "COPY" else "" if verb == "DELETE" else unparse(value)
                    lines.append(f"{verb} {name[len(prefix) :]} {operand}")
        return "\n".join(lines)

    def _mistake(self, problem: str) -> InputError:
        return InputError(*self._place, f"The transform {self.name} cannot be applied: {problem}.", "Correct it.")

    def apply(self, ad: ClassAd, now: float, macros: dict[str, str] | None = None, is_route: bool = False) -> None:
        """Change `ad`, which has no parent, if it meets the transform's requirements.

        `macros` pass from one transform to the next. A route's requirements were met when it was chosen.
        """
        draft, defined, last_step = ad.copy(), dict(macros or {}), METER.end_of_slice()
        try:
            for statement in self._statements(draft, defined):
                if self._is_plain and METER.steps > last_step:
                    raise Rejected(f"it takes more than {SLICE_STEPS:,} steps")
                verb, first, rest = [*statement.split(None, 2), "", ""][:3]
                if verb.lower() in ("requirements", "universe"):
                    if not is_route and not _applies(verb.lower(), f"{first} {rest}".strip(), ad, now):
                        return
                else:
                    _obey(verb.lower(), first, rest, draft, defined, now)
            if is_route and "gridresource" in defined and "GridResource" not in draft:
                draft["GridResource"] = self._expander(draft, defined).expand(defined["gridresource"]).strip('" ')
        except (ParseError, MacroError, Rejected, re.error) as error:
            raise self._mistake(str(error).rstrip(".")) from None
        for name in [name for name in ad if name not in draft]:
            del ad[name]
        ad.update(draft)
        if macros is not None:
            macros.update(defined)

    def _statements(self, ad: ClassAd, macros: dict[str, str]) -> Iterator[str]:
        if self._is_plain:
            lines = [line for line in self._body.split("\n") if line.strip()]
            if len(lines) > _MOST_PLAIN_LINES or any(line.split()[0].lower() not in _PLAIN_VERBS for line in lines):
                raise Rejected(f"it may have up to {_MOST_PLAIN_LINES} lines of REQUIREMENTS, SET, DEFAULT and EVALSET")
            yield from lines
            return

        def define(definition: Definition) -> None:
            macros[definition.name.lower()] = definition.value

        expander = self._expander(ad, macros)
        for statement in Reader(expander, define, is_submit=True, run_commands=False).read(self._body, self.name):
            yield expander.expand(statement.text)

    def _expander(self, ad: ClassAd, macros: dict[str, str]) -> Expander:
        def look_up(key: str) -> str | None:
            if not key.startswith("my."):
                return macros[key] if key in macros else self._config.raw(key)
            value = ad.get(key.removeprefix("my."))
            return (
                None
                if value is None or value is UNDEFINED
                else _as_macro(value if isinstance(value, str) else unparse(value))
            )

        return Expander(look_up, {})


def _as_macro(text: str) -> str:
    """A user's text must not be expanded in its turn, or it could read the site's config."""
    return text.replace("$", "$(DOLLAR)")


def _applies(verb: str, operand: str, ad: ClassAd, now: float) -> bool:
    if verb == "universe":
        return operand == str(ad.integer("JobUniverse")) or UNIVERSES.get(operand.lower()) == ad.integer("JobUniverse")
    return is_true(parse(operand).evaluate(ad, now=now))


def _obey(verb: str, first: str, rest: str, ad: ClassAd, macros: dict[str, str], now: float) -> None:
    if verb in ("set", "default", "evalset"):
        check_names([first])
        if verb == "evalset":
            ad[first] = parse(rest).evaluate(ad, now=now)
        elif verb == "set" or ad.get(first) in (None, UNDEFINED):
            ad[first] = parse(rest)
    elif verb == "evalmacro":
        value: Value = parse(rest).evaluate(ad, now=now)
        macros[first.lower()] = _as_macro(value if isinstance(value, str) else unparse(value))
    elif verb in ("copy", "rename", "delete"):
        for old, new in _names(first, rest, ad):
            moved = ad[old]
            if verb != "copy":
                del ad[old]
            if verb != "delete":
                check_names([new])
                ad[new] = moved
    elif verb not in ("name", "transform"):
        raise Rejected(f"{verb.upper()[:40]} is not a transform command")


def _names(source: str, destination: str, ad: ClassAd) -> list[tuple[str, str]]:
    if not source.startswith("/"):
        return [(source, destination)] if source in ad else []
    pattern = re.compile(source[1 : source.rindex("/")], re.IGNORECASE)
    template = re.sub(r"\\(\d)", r"\\g<\1>", destination)
    return [(name, found.expand(template)) for name in list(ad) if (found := pattern.search(name))]


def edits_of(transform: Transform, ad: ClassAd, now: float) -> WireAd:
    """The attributes that the transform would set to something new."""
    before = ad.to_wire()
    after = ClassAd.from_wire(before)
    transform.apply(after, now)
    return {name: value for name, value in after.to_wire().items() if before.get(name) != value}
