"""Recipes as JSON text."""

import json
import re
from collections.abc import Mapping

from google.protobuf import json_format

from tinct.errors import create_field_error
from tinct.v1.look_pb2 import Recipe

RECIPE_VERSION = 2  # the highest; every earlier version is read too

# Group 1 is a JSON string, which is kept. An unterminated token matches to the end, so that the cost stays linear.
_STRING = r'("(?:[^"\\]++|\\.)*+"?)'
_COMMENT_OR_FENCE = re.compile(_STRING + r"|(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)|```\w*", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])", re.DOTALL)


def serialise_recipe(recipe: Recipe) -> str:
    """Return the proto3 JSON form of a recipe, from which `parse_recipe` restores every number exactly."""
    return json_format.MessageToJson(recipe, preserving_proto_field_name=True) + "\n"


def convert_mapping(document: Mapping[str, object]) -> Recipe:
    """Return the recipe in a parsed JSON object, validated as `parse_recipe` validates text."""
    try:
        text = json.dumps(dict(document))
    except (TypeError, ValueError, RecursionError) as error:
        raise create_field_error("recipe", f"is not JSON: {error}") from error
    return parse_recipe(text)


def parse_recipe(text: str | bytes) -> Recipe:
    """Return the recipe in JSON text, or in the bytes of a file. The transfer service checks its ranges.

    Comments, trailing commas and a Markdown code fence are ignored.
    """
    if not text.strip():
        raise create_field_error("recipe", "is not JSON: it is empty")
    try:
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text))
        for pattern in _COMMENT_OR_FENCE, _TRAILING_COMMA:
            text = pattern.sub(lambda match: match[1] or re.sub(r".", " ", match[0]), text)  # keeps error positions
        document = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise create_field_error("recipe", f"is not JSON: {error}") from error
    if not isinstance(document, dict) or "version" not in document:
        raise create_field_error("recipe", "must be a JSON object with a version")
    if document["version"] not in (1, 2, "1", "2"):  # proto3 JSON lets any number be quoted
        raise create_field_error("recipe.version", f"must be 1 or 2, not {document['version']!r:.20}")
    for name, value in document.items():
        if value is None:  # proto3 JSON would substitute the default, and so change the look
            raise create_field_error("recipe", f"is malformed: {name:.60} is null; expected a value")
    try:
        return json_format.ParseDict(document, Recipe())
    except (json_format.ParseError, OverflowError) as error:
        raise create_field_error("recipe", f"is malformed: {str(error).splitlines()[0]:.200}") from error
