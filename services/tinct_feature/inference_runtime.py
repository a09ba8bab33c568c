"""The interface through which the encoder runs its model, and the in-process implementation."""

from typing import Protocol

import numpy as np

from tinct.rpc.call_context import CallContext
from tinct.runtime.array_types import Floats
from tinct_feature.encoder_model import EncoderModel


class InferenceRuntime(Protocol):
    """Runs one model. Implementations are thread-safe."""

    def warm_up(self, batch: Floats) -> None:
        """Block until the model has run once on `batch`."""

    def run_inference(self, batch: Floats, call: CallContext) -> Floats:
        """Return the model's first output, (n, ...), for `batch`, (n, 3, edge, edge) float32."""


class OnnxRuntime:
    """Runs `model` on the CPU, in this process. An inference cannot be cancelled."""

    def __init__(self, model: EncoderModel) -> None:
        self._model = model

    def warm_up(self, batch: Floats) -> None:
        self.run_inference(batch, CallContext())

    def run_inference(self, batch: Floats, call: CallContext) -> Floats:
        with self._model.handle.borrow_instance() as loaded_model:
            session = loaded_model.session
            model_input, model_output = session.get_inputs()[0], session.get_outputs()[0]
            batches = batch[:, None] if model_input.shape[0] == 1 else [batch]  # some exports fix the batch size at 1
            return np.concatenate([session.run([model_output.name], {model_input.name: part})[0] for part in batches])
