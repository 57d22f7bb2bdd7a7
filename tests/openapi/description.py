"""GitHub's OpenAPI description, and how a request, an answer or a Struct that we read can depart from it."""

import json
import os
import re
from functools import cache
from pathlib import Path

from msgspec import inspect

_JSON_TYPES = {"string": str, "integer": int, "number": (int, float), "boolean": bool, "array": list, "object": dict}
_OUR_TYPES = {
    inspect.StrType: "string",
    inspect.DateTimeType: "string",
    inspect.IntType: "integer",
    inspect.BoolType: "boolean",
    inspect.StructType: "object",
    inspect.ListType: "array",
    inspect.VarTupleType: "array",
}
# Read now, since the tests hide every variable of GitHub's.
_FILE = os.environ.get("GITHUB_OPENAPI", "")
_WEBHOOKS_FILE = os.environ.get("GITHUB_WEBHOOKS", "")


@cache
def _document():
    """The description of the webhooks is under the key `hooks`."""
    hooks = Path(_WEBHOOKS_FILE).read_bytes().replace(b'"#/components/', b'"#/hooks/components/')
    return {**json.loads(Path(_FILE).read_bytes()), "hooks": json.loads(hooks, object_hook=_with_nullable)}


def _with_nullable(node):
    """OpenAPI 3.1 has null as a type, where 3.0 has a flag."""
    if isinstance(types := node.get("type"), list):
        others = [each for each in types if each != "null"]
        node = {key: value for key, value in node.items() if key != "type"}
        return {**node, "nullable": "null" in types, **({"type": others[0]} if len(others) == 1 else {})}
    if isinstance(options := node.get("anyOf"), list) and {"type": "null"} in options:
        return {**node, "nullable": True, "anyOf": [each for each in options if each != {"type": "null"}]}
    return node


def event_problems(name, payload, kind):
    """How a payload departs from its webhook's schema, and how a real one could fail to decode as `kind`."""
    key = "-".join(filter(None, [name, payload.get("action")])).replace("_target", "").replace("_", "-")
    if key not in _document()["hooks"]["webhooks"]:
        return [f"{key} is no webhook"]
    schema = _json_schema(_document()["hooks"]["webhooks"][key]["post"]["requestBody"])
    choices = _choices(schema)
    # One Struct reads every event, so only its fields that this one has are of interest.
    read = [field for field in inspect.type_info(kind).fields if field.encode_name in choices[0]["properties"]]
    return [*value_problems(payload, schema, key), *_field_problems(read, choices, key)]


def operation(method, template):
    return _document()["paths"].get(template, {}).get(method.lower())


def _resolved(node):
    while "$ref" in node:
        path, node = node["$ref"].split("/")[1:], _document()
        for key in path:
            node = node[key]
    return node


def _choices(schema):
    """The plain schemas that `schema` allows, with each `allOf` merged into one."""
    schema = _resolved(schema)
    if alternatives := [*schema.get("oneOf", ()), *schema.get("anyOf", ())]:
        shared = {key: value for key, value in schema.items() if key not in ("oneOf", "anyOf")}
        return [{**shared, **choice} for alternative in alternatives for choice in _choices(alternative)]
    for part in schema.get("allOf", ()):
        (part, *_) = _choices(part)
        properties = {**schema.get("properties", {})}
        for name, inner in part.get("properties", {}).items():
            # A later part may name a property again, with less detail.
            properties[name] = max(properties.get(name, {}), inner, key=lambda each: len(str(each)))
        required = [*schema.get("required", ()), *part.get("required", ())]
        schema = {**part, **schema, "properties": properties, "required": required}
    return [schema]


def _json_schema(holder):
    return _resolved(holder).get("content", {}).get("application/json", {}).get("schema")


def answer_schema(described):
    successes = (answer for status, answer in described["responses"].items() if status.startswith("2"))
    return next(filter(None, map(_json_schema, successes)), None)


def item_schema(described, under):
    (page, *_) = _choices(answer_schema(described))
    return _resolved(page["properties"][under] if under else page)["items"]


def request_problems(described, query, body):
    known = {parameter["name"]: parameter for parameter in map(_resolved, described.get("parameters", ()))}
    for name, value in query.items():
        if name not in known:
            yield f"?{name} is no parameter"
        elif value not in _resolved(known[name]["schema"]).get("enum", [value]):
            yield f"?{name} cannot be {value!r}"
    if body is not None and (schema := _json_schema(described.get("requestBody", {}))):
        yield from value_problems(body, schema, "request", whole=True)


def value_problems(value, schema, where, whole=False):
    """The fake may leave fields out of an answer, but what it gives must be GitHub's. A request must be `whole`."""
    return min((list(_value_problems(value, choice, where, whole)) for choice in _choices(schema)), key=len)


def _value_problems(value, schema, where, whole):
    if value is None:
        if not schema.get("nullable"):
            yield f"{where} is never null"
    elif not isinstance(value, _JSON_TYPES.get(schema.get("type"), object)):
        yield f"{where} is of type {schema['type']}"
    elif value not in schema.get("enum", [value]):
        yield f"{where} cannot be {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from value_problems(item, schema["items"], f"{where}[]", whole)
    elif isinstance(value, dict) and "properties" in schema:
        yield from (f"{where}.{name} is required" for name in schema.get("required", ()) if whole and name not in value)
        for name, inner in value.items():
            if name in schema["properties"]:
                yield from value_problems(inner, schema["properties"][name], f"{where}.{name}", whole)
            else:
                yield f"{where}.{name} is no field"


def reading_problems(kind, schema, where):
    """How an answer that GitHub may give could fail to decode as `kind`, or never fill one of its fields."""
    return list(_reading_problems(inspect.type_info(kind), _choices(schema), where))


def _reading_problems(ours, choices, where):
    options = ours.types if isinstance(ours, inspect.UnionType) else (ours,)
    if any(isinstance(option, inspect.AnyType | inspect.CustomType | inspect.RawType) for option in options):
        return
    if any(choice.get("nullable") for choice in choices) and not any(isinstance(o, inspect.NoneType) for o in options):
        yield f"{where} may be null"
    for option in options:
        if isinstance(option, inspect.LiteralType):
            values = {value for choice in choices for value in choice.get("enum", ()) if value is not None}
            yield from (f"{where} may be {value!r}" for value in sorted(values - set(option.values)))
        elif expected := _OUR_TYPES.get(type(option)):
            if not (fitting := [choice for choice in choices if choice.get("type", expected) == expected]):
                yield f"{where} is not of type {expected}"
            elif expected == "array":
                yield from _reading_problems(option.item_type, _choices(fitting[0]["items"]), f"{where}[]")
            elif expected == "object":
                yield from _field_problems(option.fields, fitting, where)


def _field_problems(fields, choices, where):
    for field in fields:
        name = field.encode_name
        having = [choice["properties"][name] for choice in choices if name in choice.get("properties", {})]
        if not having:
            yield f"{where}.{name} is no field"
            continue
        if field.required and not all(name in choice.get("required", ()) for choice in choices):
            yield f"{where}.{name} may be absent"
        inner = [choice for schema in having for choice in _choices(schema)]
        yield from _reading_problems(field.type, inner, f"{where}.{name}")


def api_path(url_or_path):
    return re.sub(r"^(https?://[^/]+)?(/api(/v3|/uploads)?)?", "", url_or_path).partition("?")[0]
