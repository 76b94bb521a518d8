"""The ClassAd language. Each name is imported on first use, so that a command pays only for what it needs."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.ad import ClassAd, Value
    from kuntur.classad.expr import Expr, conjuncts, parse, parse_new, unparse
    from kuntur.classad.limits import ParseError
    from kuntur.classad.matching import matches
    from kuntur.classad.printer import quote
    from kuntur.classad.reader import parse_ads
    from kuntur.classad.references import Reads, reads
    from kuntur.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, Special, is_true
    from kuntur.classad.wire import WireAd, WireValue, from_wire, to_wire
else:
    _MODULES = {
        "ad": "ClassAd Value",
        "expr": "Expr conjuncts parse parse_new unparse",
        "limits": "ParseError",
        "matching": "matches",
        "printer": "quote",
        "reader": "parse_ads",
        "references": "Reads reads",
        "values": "ERROR UNDEFINED AbsTime RelTime Special is_true",
        "wire": "WireAd WireValue from_wire to_wire",
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = getattr(__import__(f"{__name__}.{module}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ERROR",
    "UNDEFINED",
    "AbsTime",
    "ClassAd",
    "Expr",
    "ParseError",
    "Reads",
    "RelTime",
    "Special",
    "Value",
    "WireAd",
    "WireValue",
    "conjuncts",
    "from_wire",
    "is_true",
    "matches",
    "parse",
    "parse_ads",
    "parse_new",
    "quote",
    "reads",
    "to_wire",
    "unparse",
]
