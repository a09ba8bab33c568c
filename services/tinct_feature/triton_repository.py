"""Writes the model repository for Triton: `python -m tinct_feature.triton_repository DIR`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tinct.errors import Reason, TinctError
from tinct.storage.atomic_write import write_file_atomically
from tinct_feature.encoder import Encoder
from tinct_feature.encoder_model import EncoderModel

MAX_BATCH_SIZE = 64  # bounds the latency and the GPU memory of one inference
CUDNN_HEURISTIC_SEARCH = 1  # the default, 0, benchmarks every convolution algorithm for each shape


def get_model_name(model: EncoderModel) -> str:
    """Return the model's name in Triton. It contains the fingerprint, so it cannot resolve to other weights."""
    return f"tinct-{model.fingerprint}"


def write_repository(
    repository_directory: Path, encoder: Encoder, instance_count: int = 2, max_batch_size: int = MAX_BATCH_SIZE
) -> Path:
    """Add `encoder` for the ONNX Runtime backend, with `instance_count` instances per GPU. Return its directory."""
    config = _format_config(encoder.model, instance_count, max_batch_size)
    model_directory = repository_directory / get_model_name(encoder.model)
    encoder.model.read_onnx_model().write_files(model_directory / "1")
    write_file_atomically(model_directory / "config.pbtxt", config.encode())
    return model_directory


def _format_config(model: EncoderModel, instance_count: int, max_batch_size: int) -> str:
    # The backend checks `dims` against the shapes that ONNX Runtime infers, which the graph may not declare.
    with model.handle.borrow_instance() as loaded_model:
        pixels, embedding = loaded_model.session.get_inputs()[0], loaded_model.session.get_outputs()[0]
        input_shape, output_shape = [_get_shape(pixels)[0], 3, model.edge, model.edge], _get_shape(embedding)
    if len(output_shape) < 2 or embedding.type != "tensor(float)":
        raise TinctError(
            Reason.FILE_UNUSABLE,
            f"the encoder's output {embedding.name!r} is {embedding.type} with shape {output_shape}; "
            "Triton needs tensor(float) with a batch axis and at least one other",
        )
    # Triton leaves the batch axis out of `dims`, and can batch only a model in which that axis is free.
    supports_batching = input_shape[0] == output_shape[0] == -1
    first_axis = 1 if supports_batching else 0
    lines = [
        f'name: "{get_model_name(model)}"',
        'backend: "onnxruntime"',
        f"max_batch_size: {max_batch_size if supports_batching else 0}",
        f'input {{ name: "{pixels.name}" data_type: TYPE_FP32 dims: {input_shape[first_axis:]} }}',
        f'output {{ name: "{embedding.name}" data_type: TYPE_FP32 dims: {output_shape[first_axis:]} }}',
        f"instance_group {{ kind: KIND_GPU count: {instance_count} }}",
        f'parameters {{ key: "cudnn_conv_algo_search" value {{ string_value: "{CUDNN_HEURISTIC_SEARCH}" }} }}',
    ]
    if supports_batching:
        lines.append("dynamic_batching {}")  # no queue delay: requests batch only while all instances are busy
    # cuDNN selects kernels for each new shape. Largest first, so that the memory arena is allocated once.
    warmup_shape = [1, *input_shape[1:]][first_axis:]
    for batch_size in range(max_batch_size if supports_batching else 1, 0, -1):
        lines.append(_format_warmup(pixels.name, warmup_shape, batch_size))
    return "\n".join(lines) + "\n"


def _format_warmup(input_name: str, shape: list[int], batch_size: int) -> str:
    """Return a sample that every instance runs before Triton reports the model as ready."""
    inputs = f'key: "{input_name}" value {{ data_type: TYPE_FP32 dims: {shape} zero_data: true }}'
    return f'model_warmup {{ name: "batch-{batch_size}" batch_size: {batch_size} inputs {{ {inputs} }} }}'


def _get_shape(tensor: Any) -> list[int]:
    """Return the shape of an input or output of a session, with -1 for each free axis."""
    return [size if isinstance(size, int) else -1 for size in tensor.shape]


def _export_repository(
    repository_directory: Annotated[Path, typer.Argument(metavar="DIR")],
    encoder: Annotated[Path | None, typer.Option(envvar="TINCT_ENCODER", help="Replaces ResNet-18.")] = None,
    instances: Annotated[int, typer.Option(min=1, help="Model instances per GPU.")] = 2,
    max_batch_size: Annotated[
        int, typer.Option(min=1, max=1024, help="Every size up to it is warmed.")
    ] = MAX_BATCH_SIZE,
) -> None:
    """Add the image encoder to a Triton model repository."""
    try:
        print(write_repository(repository_directory, Encoder(encoder), instances, max_batch_size))
    except (TinctError, OSError) as error:
        sys.exit(f"tinct: {error}")


if __name__ == "__main__":
    typer.run(_export_repository)
