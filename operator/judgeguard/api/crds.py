"""CustomResourceDefinitions, generated from the models."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from judgeguard.api.base import Json
from judgeguard.api.names import GROUP, VERSION
from judgeguard.api.resource import Column, Resource

_AGE = Column("Age", ".metadata.creationTimestamp", "date")


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        rules = getattr(schema["cls"], "cel_rules", None)
        return super().model_schema(schema) | ({"x-kubernetes-validations": rules} if rules else {})


class _WithoutDefaults(_WithRules):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def crd(kind: type[Resource]) -> Json:
    columns = [
        {"name": column.name, "type": column.type, "jsonPath": column.path} | ({"priority": 1} if column.wide else {})
        for column in (*kind.columns, _AGE)
    ]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} if "status" in kind.model_fields else {},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema_of(kind)},
    }
    names = {
        "kind": kind.__name__,
        "plural": kind.plural,
        "singular": kind.__name__.lower(),
        "shortNames": [kind.short_name],
    } | ({} if kind.bookkeeping else {"categories": ["judgeguard"]})
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "names": names,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def schema_of(kind: type[Resource]) -> Json:
    schema = kind.model_json_schema(schema_generator=_WithoutDefaults if kind.bookkeeping else _WithRules)
    definitions, fields = schema["$defs"], schema["properties"]
    return {
        "type": "object",
        "description": schema["description"],
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": kind.max_name}}},
            **{part: _structural(fields[part], definitions) for part in ("spec", "status") if part in fields},
        },
    }


def _structural(node: Json, definitions: Json) -> Json:
    """Kubernetes takes a subset of JSON Schema: no references, no unions, no null and no const."""
    node = dict(node)
    if options := node.pop("anyOf", None):
        (only,) = (option for option in options if option.get("type") != "null")
        node = only | node
    if reference := node.pop("$ref", None):
        node = definitions[reference.rpartition("/")[2]] | node
    node.pop("title", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if node.get("default", ...) is None:
        del node["default"]
    elif "default" in node and "properties" in node:
        # The API server fills in the nested defaults itself.
        node["default"] = {}
    if "exclusiveMaximum" in node:
        node |= {"maximum": node["exclusiveMaximum"], "exclusiveMaximum": True}
    children = _children(node, definitions)
    return node | children


def _children(node: Json, definitions: Json) -> Json:
    children: dict[str, Any] = {}
    if "properties" in node:
        children["properties"] = {name: _structural(child, definitions) for name, child in node["properties"].items()}
    if "items" in node:
        children["items"] = _structural(node["items"], definitions)
    extra = node.pop("additionalProperties", False)
    if extra is True:
        children["x-kubernetes-preserve-unknown-fields"] = True
    elif extra:
        children["additionalProperties"] = _structural(extra, definitions)
    return children
