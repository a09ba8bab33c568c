"""Converts keyword arguments to request fields and to the call context."""

import math
import time
from typing import Any, TypedDict
from urllib.parse import quote
from uuid import UUID

from google.protobuf.message import Message

from tinct.errors import create_field_error
from tinct.rpc import recipe_json
from tinct.rpc.call_context import CALLER_KEY, REQUEST_ID_KEY, CallContext
from tinct.v1 import photo_pb2


class CallOptions(TypedDict, total=False):
    """Keywords of every call. None means the default."""

    timeout: float | None  # seconds
    caller_key: str | int | UUID | None  # calls that share it stay on one track of a canary release
    request_id: str | int | UUID | None  # appears in the logs of every service


class RenderOptions(CallOptions, total=False):
    """Keywords of the calls that return images."""

    method: str | None  # "natural" or "paper"
    strength: float | None  # 0 to 1
    format: str | None  # "jpeg", "png", "webp", "avif", "heic" or "tiff"
    quality: int | None  # 1 to 100
    max_edge: int | None  # pixels; 0 means the size of the input
    colour_space: str | None  # "source" or "srgb"
    metadata: str | None  # "credits", "descriptive" or "all"


def create_call_context(options: CallOptions, options_type: Any = CallOptions) -> CallContext:
    """Return the deadline and metadata of `options`. A key that `options_type` lacks raises TypeError."""
    if unknown_keywords := options.keys() - options_type.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown_keywords)!r}")
    timeout = options.get("timeout")
    try:
        is_invalid = timeout is not None and math.isnan(timeout)
    except TypeError:
        is_invalid = True
    if is_invalid:
        raise create_field_error("timeout", f"must be a number of seconds, not {timeout!r:.60}")
    metadata_values = {CALLER_KEY: options.get("caller_key"), REQUEST_ID_KEY: options.get("request_id")}
    return CallContext(
        deadline=math.inf if timeout is None else time.monotonic() + timeout,
        metadata={
            key: quote(str(value), safe="/:@+=") for key, value in metadata_values.items() if value not in (None, "")
        },
    )


def set_fields[AnyMessage: Message](message: AnyMessage, **values: Any) -> AnyMessage:
    """Set the fields whose value is not None. An enum is given by the last word of its name."""
    for name, value in values.items():
        if value is None:
            continue
        field = message.DESCRIPTOR.fields_by_name[name]
        if field.enum_type:
            choices = {
                get_enum_suffix(choice.name): choice.number for choice in field.enum_type.values if choice.number
            }
            if not isinstance(value, str) or value not in choices:
                raise create_field_error(name, f"must be one of {', '.join(choices)}, not {value!r}")
            value = choices[value]
        try:
            if field.is_repeated:
                getattr(message, name).extend([value] if isinstance(value, str) else value)
            elif field.message_type:
                getattr(message, name).CopyFrom(value)
            else:
                setattr(message, name, value)
        except (TypeError, ValueError, OverflowError) as error:
            raise create_field_error(name, f"cannot be {value!r:.60}") from error
    return message


def set_render_fields[AnyMessage: Message](request: AnyMessage, options: RenderOptions) -> AnyMessage:
    """Set the fields that every request for an image has."""
    output = photo_pb2.Output()
    set_fields(
        output, format=options.get("format"), quality=options.get("quality"), max_edge_px=options.get("max_edge")
    )
    set_fields(output, colour_space=options.get("colour_space"), metadata=options.get("metadata"))
    return set_fields(request, output=output, method=options.get("method"), strength=options.get("strength"))


def set_recipe_fields(request: Message, correct: bool | None, max_recipe_version: int | None) -> None:
    """Set the fields that govern fitting. `max_recipe_version` defaults to the highest that this client reads."""
    version = recipe_json.RECIPE_VERSION if max_recipe_version is None else max_recipe_version
    set_fields(request, correct=correct, max_recipe_version=version)


def get_enum_suffix(enum_name: str) -> str:
    """Return the Python name of an enum value: "jpeg" for "IMAGE_FORMAT_JPEG"."""
    return enum_name.rpartition("_")[2].lower()
