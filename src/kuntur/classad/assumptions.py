"""What a specialised match takes for granted about its two ads, as the source that checks it."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import Expr
from kuntur.classad.values import Special


class Assumptions:
    """The sides are "a" and "b". The source returns None, or raises KeyError or AttributeError, if a check fails."""

    def __init__(self, a: ClassAd, b: ClassAd, runtime: dict[str, object]) -> None:
        self.globals = runtime
        self._opening: list[str] = []
        self._same: list[str] = []
        self._absent: list[str] = []
        self._typed: list[str] = []
        self._loaded: dict[tuple[str, str], tuple[str, Value | Expr | None]] = {}
        self._layers = {"a": self._open("a", a), "b": self._open("b", b)}

    def _open(self, side: str, ad: ClassAd | None) -> list[tuple[str, ClassAd]]:
        """Name the attributes of the ad and of each of its parents."""
        layers: list[tuple[str, ClassAd]] = []
        path = side
        while ad is not None:
            layers.append((f"{side}{len(layers)}", ad))
            self._opening.append(f"{layers[-1][0]} = {path}.own")
            ad, path = ad.parent, f"{path}.parent"
        self._same.append(f"{path} is None")
        return layers

    def add_global(self, thing: object) -> str:
        name = f"k{len(self.globals)}"
        self.globals[name] = thing
        return name

    def load(self, side: str, key: str) -> tuple[str, Value | Expr | None]:
        """The sample's attribute, and the variable that holds it if it is a literal."""
        if (side, key) not in self._loaded:
            self._loaded[side, key] = self._locate(side, key)
        return self._loaded[side, key]

    def _locate(self, side: str, key: str) -> tuple[str, Value | Expr | None]:
        name = self.add_global(key)
        for layer, ad in self._layers[side]:
            found = ad.own.get(key)
            if found is None:
                self._absent.append(f"{name} not in {layer}")
            elif isinstance(found, (Expr, Special)):
                sample = self.add_global(found)
                self._same.append(f"{layer}[{name}] is {sample}")
                return sample, found
            else:
                variable = f"v{len(self._typed)}"
                self._typed.append(f"type({variable} := {layer}[{name}]) is {self.add_global(type(found))}")
                return variable, found
        return "UNDEFINED", None

    def lines(self) -> list[str]:
        return [*self._opening, f"if not ({' and '.join(self._same + self._absent + self._typed)}): return None"]
