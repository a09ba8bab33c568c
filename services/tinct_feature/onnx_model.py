"""An in-memory copy of an ONNX model and of its external data files."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from google.protobuf.message import DecodeError, Message

from tinct.errors import Reason, TinctError
from tinct.storage.atomic_write import write_file_atomically
from tinct.storage.consistent_read import read_consistently

MODEL_FILE_NAME = "model.onnx"  # the name that Triton loads


@dataclass(frozen=True)
class OnnxModel:
    """A serialized model. `external_files` is keyed by the location in the model, relative to its directory."""

    content: bytes
    external_files: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Return the model at `path`, with every external data file that it references."""
        content = _read_file(path)
        sizes = _find_external_sizes(path, content)
        return cls(content, {name: _read_file(path.parent / name, sizes[name]) for name in sorted(sizes)})

    def compute_digest(self) -> str:
        """Return the SHA-256 of `content`, followed by that of each external file."""
        return " ".join(hashlib.sha256(data).hexdigest() for data in (self.content, *self.external_files.values()))

    def write_files(self, directory: Path) -> Path:
        """Write all files into `directory`, the model last, and return the model's path."""
        for location, data in (*self.external_files.items(), (MODEL_FILE_NAME, self.content)):
            (directory / location).parent.mkdir(parents=True, exist_ok=True)
            write_file_atomically(directory / location, data)
        return directory / MODEL_FILE_NAME


def _read_file(path: Path, min_size: int = 0) -> bytes:
    def read_content() -> bytes:
        content = path.read_bytes()
        if len(content) < min_size:
            raise TinctError(Reason.FILE_UNUSABLE, f"{path} has {len(content)} bytes; expected at least {min_size}")
        return content

    try:
        return read_consistently(path, read_content)
    except OSError as error:
        reason = Reason.MODEL_MISSING if isinstance(error, FileNotFoundError) else Reason.FILE_UNUSABLE
        raise TinctError(
            reason, f"cannot read the encoder file {path}: {error.strerror}", {"file": path.name}
        ) from error


def _find_external_sizes(path: Path, content: bytes) -> dict[str, int]:
    """Return the minimum size in bytes of each external data file of a model, by location."""
    import onnx

    sizes: dict[str, int] = {}
    try:
        model = onnx.load_from_string(content)
    except DecodeError:
        return sizes  # ONNX Runtime reads its own format, and rejects anything else
    for tensor in _find_tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = Path(entries.get("location", ""))
        if location.is_absolute() or ".." in location.parts or location == Path(MODEL_FILE_NAME):
            raise TinctError(
                Reason.FILE_UNUSABLE,
                f"{path} has external data at {str(location)!r}; "
                f"expected a relative path inside its directory, other than {MODEL_FILE_NAME}",
            )
        end = sum(int(entries[key]) for key in ("offset", "length") if entries.get(key, "").isdecimal())
        sizes[str(location)] = max(end, sizes.get(str(location), 0))
    return sizes


def _find_tensors(message: Message) -> Iterator[Any]:
    """Yield the tensors at any depth: in initializers, sparse initializers, attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _find_tensors(child)
