"""The routes of `driftcl serve`: as an OpenAPI document, and as a page that loads nothing."""

from __future__ import annotations

import html
import json
from typing import Any

import driftcl

MAX_BODY_BYTES, MAX_ROWS, MAX_REASONS = 4 * 2**20, 10_000, 100
ERRORS = {
    "400": "The body is not JSON, or is nested too deep.",
    "401": "The token is missing or wrong.",
    "403": "The Host or the Origin is foreign, or a replica was asked to learn.",
    "413": f"The body has over {MAX_BODY_BYTES:,} bytes or {MAX_ROWS:,} rows.",
    "422": "A row or a parameter is bad. The message names it, and nothing has changed.",
    "507": "The journal cannot be written. Nothing has changed.",
}
NUMBER = {"type": ["number", "null"]}
ANSWER = {
    "type": "object",
    "properties": {
        "row": {"type": "integer"},
        "prediction": {"description": "A number or a label. It is null while there is none."},
        "probabilities": {"type": "object", "additionalProperties": {"type": "number"}},
        "lower": NUMBER,
        "upper": NUMBER,
        "reasons": {"type": "array", "items": {"type": "object"}},
    },
}
STATUS = {"type": "object", "required": ["status"], "properties": {"status": {"type": "string"}}}
ERROR = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _one_or_many(schema: dict[str, Any], **bounds: int) -> dict[str, Any]:
    return _json({"oneOf": [schema, {"type": "array", "items": schema, **bounds}]})


def _route(summary: str, reply: Any, errors: list[str], **more: Any) -> dict[str, Any]:
    responses = {code: {"description": ERRORS[code], "content": _json(ERROR)} for code in errors}
    success = {"200": {"description": "Done.", "content": reply}}
    return {"summary": summary, "responses": success | responses, **more}


def document(flags: dict[str, Any], has_token: bool) -> dict[str, Any]:
    scalar = {"type": ["string", "number", "boolean"]}
    roles = {flags[role]: scalar for role in ("id", "task") if flags[role]}
    row = {"type": "object", "properties": roles, "description": "Features by name."}
    label = row | {"properties": roles | {flags["target"]: scalar}, "required": [flags["target"]]}
    explain = {"type": "integer", "minimum": 0, "maximum": MAX_REASONS}
    key = {"type": "string", "maxLength": 256}
    predict = _route(
        "Predict a row, or a list of rows. One with an id then waits for its label.",
        _one_or_many(ANSWER),
        list(ERRORS),
        requestBody={"required": True, "content": _one_or_many(row, maxItems=MAX_ROWS)},
        parameters=[{"name": "explain", "in": "query", "schema": explain}],
    )
    learn = _route(
        "Learn a label by its id, a row with its target, or a list. It replies once on disk.",
        _one_or_many(STATUS),
        list(ERRORS),
        requestBody={"required": True, "content": _one_or_many(label, maxItems=MAX_ROWS)},
        parameters=[{"name": "Idempotency-Key", "in": "header", "schema": key}],
    )
    guarded, anything = ["401", "403"], _json({"type": "object"})
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "driftcl serve", "version": driftcl.__version__},
        "paths": {
            "/predict": {"post": predict},
            "/learn": {"post": learn},
            "/status": {"get": _route("What driftcl inspect --json prints.", anything, guarded)},
            "/metrics": {"get": _route("Figures for Prometheus.", text, guarded)},
            "/healthz": {"get": _route("Whether it is up.", anything, ["403"], security=[])},
        },
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] * has_token,
    }


def page(spec: dict[str, Any]) -> str:
    parts = ['<!doctype html><html lang="en"><meta charset="utf-8"><title>driftcl serve</title>']
    parts += [
        '<h1>driftcl serve</h1><p>This page describes <a href="openapi.json">openapi.json</a>.'
    ]
    for path, methods in spec["paths"].items():
        for method, route in methods.items():
            parts.append(f"<h2>{method.upper()} {path}</h2><p>{html.escape(route['summary'])}<ul>")
            parts += [
                f"<li>Takes {it['name']} in the {it['in']}." for it in route.get("parameters", ())
            ]
            parts += [f"<li>{code}: {it['description']}" for code, it in route["responses"].items()]
            schemas = html.escape(json.dumps(route, indent=2, ensure_ascii=True))
            parts.append(f"</ul><details><summary>Schemas</summary><pre>{schemas}</pre></details>")
    return "\n".join(parts)
