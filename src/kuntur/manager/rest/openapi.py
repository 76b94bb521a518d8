"""The OpenAPI description, made from the table of operations and their types."""

from typing import Any

import msgspec

from kuntur.manager.rest.operations import OPERATIONS, Operation
from kuntur.manager.rest.shapes import Problem
from kuntur.version import VERSION

PREFIX = "/api/v1"
PROBLEMS = {
    "invalid": (400, "The request is malformed, or asks for what cannot be"),
    "unauthenticated": (401, "A token of this pool is needed"),
    "denied": (403, "The caller lacks a permission, or a rule of the site forbids it"),
    "not_found": (404, "There is no such job, reservation or access point"),
    "too_large": (413, "The body is too long, or does not state its length"),
    "unavailable": (503, "Try again in a moment"),
}

_Json = dict[str, Any]


def description() -> _Json:
    bodies = [each.takes for each in OPERATIONS if each.method == "POST"]
    types = [Problem, *bodies, *(each.gives for each in OPERATIONS)]
    _, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    paths: dict[str, _Json] = {}
    for each in OPERATIONS:
        paths.setdefault(PREFIX + each.path, {})[each.method.lower()] = _operation(each)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kuntur", "version": VERSION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(operation: Operation) -> _Json:
    responses = {"200": {"description": "Done", "content": _content(operation.gives)}}
    responses |= {
        str(status): {"description": text, "content": _content(Problem)} for status, text in PROBLEMS.values()
    }
    described: _Json = {
        "operationId": operation.name,
        "summary": operation.summary,
        "description": f"Needs {operation.needs} permission.",
        "responses": responses,
    }
    if operation.method == "GET":
        return described | {"parameters": _parameters(operation)}
    return described | {"requestBody": {"required": True, "content": _content(operation.takes)}}


def _content(kind: type) -> _Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}


def _parameters(operation: Operation) -> list[_Json]:
    _, schemas = msgspec.json.schema_components([operation.takes])
    parameters = []
    for name, schema in schemas[operation.takes.__name__]["properties"].items():
        is_in_path = f"{{{name}}}" in operation.path
        place = "path" if is_in_path else "query"
        parameters.append({"name": name, "in": place, "required": is_in_path, "schema": schema})
    return parameters
