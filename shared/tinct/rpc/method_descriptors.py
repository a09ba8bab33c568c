"""The RPCs of each service, read from the generated descriptors."""

import importlib
import re
from dataclasses import dataclass

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

BACKENDS = ("feature", "selector", "transfer", "portrait")


@dataclass(frozen=True)
class MethodDescriptor:
    """One RPC."""

    name: str  # "SuggestLooks"
    python_name: str  # "suggest_looks", on the service's class
    request_type: type[Message]
    is_streaming: bool
    has_request_stream: bool


def get_service_descriptor(service_name: str) -> ServiceDescriptor:
    """Return the descriptor of "gateway" or of a backend."""
    services = importlib.import_module(f"tinct.v1.{service_name}_pb2").DESCRIPTOR.services_by_name
    service_descriptor: ServiceDescriptor = services[f"{service_name.title()}Service"]
    return service_descriptor


def list_methods(service_name: str) -> list[MethodDescriptor]:
    """Return the RPCs of "gateway" or of a backend."""
    service_descriptor = get_service_descriptor(service_name)
    return [
        MethodDescriptor(
            name=method.name,
            python_name=re.sub(r"\B[A-Z]", r"_\g<0>", method.name).lower(),
            request_type=GetMessageClass(method.input_type),
            is_streaming=method.server_streaming,
            has_request_stream=method.client_streaming,
        )
        for method in service_descriptor.methods
    ]
