"""Checks replies against docs/openapi.yaml, allowing no field that it does not describe."""

import functools
import re

import jsonschema
import yaml

from support.programs import REPOSITORY

DOCUMENT = yaml.safe_load((REPOSITORY / "docs/openapi.yaml").read_text())
OPERATIONS = {
    (method.upper(), template): operation
    for template, item in DOCUMENT["paths"].items()
    for method, operation in item.items() if method != "parameters"
}


def _resolve(node):
    if "$ref" not in node:
        return node
    return functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], DOCUMENT)


def _closed(schema):
    schema = dict(_resolve(schema))
    for part in map(_resolve, schema.pop("allOf", [])):
        schema["type"] = "object"
        schema["properties"] = {**schema.get("properties", {}), **part["properties"]}
        schema["required"] = schema.get("required", []) + part.get("required", [])
    if "properties" in schema:
        schema["properties"] = {name: _closed(each) for name, each in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            schema[key] = _closed(schema[key])
    return schema


_FORMATS = jsonschema.FormatChecker([])


@_FORMATS.checks("date-time")
def _is_date_time(text):
    return re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", str(text))


def _validate(schema, value):
    jsonschema.Draft202012Validator(_closed(schema), format_checker=_FORMATS).validate(value)


def check_schema(name, value):
    _validate(DOCUMENT["components"]["schemas"][name], value)


def _responses(method, path):
    for (known_method, template), operation in OPERATIONS.items():
        if known_method == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path):
            return operation["responses"]
    return {}


def check_reply(method, path, reply):
    media_type = reply.headers.get("Content-Type", "").split(";")[0]
    if reply.status >= 400:
        assert media_type == "application/problem+json"
        check_schema("Problem", reply.json)
        assert reply.json["status"] == reply.status
        assert reply.json["detail"]
        return
    responses = _responses(method, path)
    assert str(reply.status) in responses, f"{method} {path} may not answer {reply.status}"
    content = _resolve(responses[str(reply.status)]).get("content")
    if content is None:
        assert not reply.body
        return
    assert media_type in content
    if media_type == "application/json":
        _validate(content[media_type]["schema"], reply.json)
