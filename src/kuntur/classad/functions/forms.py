"""Functions that choose what to evaluate, and where."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import Expr, parse_new, unparse
from kuntur.classad.functions import function
from kuntur.classad.functions.kinds import to_string
from kuntur.classad.interpreter import evaluate, settled
from kuntur.classad.limits import ParseError
from kuntur.classad.nodes import Literal, Node, Reference, size, walk
from kuntur.classad.operators import misfit, truth
from kuntur.classad.scope import Scope
from kuntur.classad.values import ERROR, UNDEFINED, is_true

_STEPS_PER_PARSE = 20


@function("ifThenElse")
def _if_then_else(scope: Scope, test: Node, then: Node, otherwise: Node) -> Value:
    verdict = truth(evaluate(test, scope))
    return evaluate(then if verdict else otherwise, scope) if isinstance(verdict, bool) else verdict


@function("debug")
def _debug(scope: Scope, argument: Node) -> Value:
    return evaluate(argument, scope)


@function("eval")
def _eval(scope: Scope, argument: Node) -> Value:
    text = to_string(scope.state, settled(evaluate(argument, scope), scope))
    if not isinstance(text, str):
        return ERROR
    scope.state.spend(_STEPS_PER_PARSE + len(text))
    try:
        node = parse_new(text).node
    except ParseError:
        return ERROR
    return evaluate(node, scope.at_depth(scope.depth + 1))


@function("unparse")
def _unparse(scope: Scope, attribute: Node) -> Value:
    if not isinstance(attribute, Reference):
        return ERROR
    found = None if attribute.scope else scope.ad.get(attribute.key)
    text = "" if found is None else unparse(found, new_syntax=True)
    scope.state.spend(len(text))
    return text


def _unresolved_names(found: Value | Expr, scope: Scope) -> list[str]:
    names: dict[str, str] = {}
    followed = set()
    pending = [found]
    for value in pending:
        nodes = walk(value.node) if isinstance(value, Expr) else []
        scope.state.spend(len(nodes))
        for node in nodes:
            if not isinstance(node, Reference):
                continue
            inner = None if node.scope == "target" else scope.find(node.key)[0]
            if inner is None:
                names.setdefault((node.prefix + node.name).lower(), node.prefix * (node.scope != "target") + node.name)
            elif node.key not in followed:
                followed.add(node.key)
                pending.append(inner)
    return [names[key] for key in sorted(names)]


@function("unresolved")
def _unresolved(scope: Scope, attribute: Node, pattern: Node | None = None) -> Value:
    if not isinstance(attribute, Reference):
        return ERROR
    found, home = scope.resolve(attribute.scope, attribute.key)
    if found is None:
        return UNDEFINED
    names = _unresolved_names(found, home)
    scope.state.weigh(names)
    if pattern is None:
        return ",".join(names)
    from kuntur.classad.functions.patterns import any_matches

    text = evaluate(pattern, scope)
    return any_matches(scope.state, text, list(names), "i") if isinstance(text, str) else ERROR


@function("evalInEachContext")
def _in_each_context(scope: Scope, subject: Node, contexts: Node) -> Value:
    if isinstance(subject, Reference):
        found, _ = scope.resolve(subject.scope, subject.key)
        if found is not None:
            subject = found.node if isinstance(found, Expr) else Literal(found)
    ads = settled(evaluate(contexts, scope), scope)
    if not isinstance(ads, list):
        return misfit(ads)
    scope.state.spend((len(ads) + 1) * (size(subject) + _STEPS_PER_PARSE))
    results: list[Value] = []
    for ad in ads:
        if isinstance(ad, ClassAd):
            context = scope.inside(ad).at_depth(scope.depth + 1)
            context.sees_target = True
            results.append(settled(evaluate(subject, context), context))
        else:
            results.append(misfit(ad))
    scope.state.weigh(results)
    return results


@function("countMatches")
def _count_matches(scope: Scope, subject: Node, contexts: Node) -> Value:
    results = _in_each_context(scope, subject, contexts)
    if isinstance(results, list):
        return sum(map(is_true, results))
    return 0 if results is UNDEFINED else ERROR
