"""The command that downloads the pretrained models."""

from typing import Annotated

from typer import Argument, BadParameter, Exit, Typer

from tinct_cli.console import print_error
from tinct_cli.resource_exhaustion import is_disk_full

app = Typer(help="Download the pretrained models.")


@app.command(name="fetch")
def fetch_models(
    names: Annotated[list[str] | None, Argument(metavar="NAME", help="By default all. Looks need resnet-18.")] = None,
) -> None:
    """Download missing or damaged models into TINCT_MODELS_DIR, print their paths, and repair derived files."""
    from tinct.errors import TinctError
    from tinct.imaging import face_detection
    from tinct.storage import model_store
    from tinct_feature.encoder_model import EncoderModel
    from tinct_portrait.matting.sam import predictor

    for name in names or ():
        if name not in model_store.MODELS:
            raise BadParameter(f"{name} is not one of {', '.join(model_store.MODELS)}", param_hint="NAME")
    has_failed = False
    for name in names or model_store.MODELS:
        try:
            print(model_store.fetch_model(model_store.MODELS[name]), flush=True)
            if model_store.MODELS[name] is model_store.RESNET_18:
                EncoderModel().read_onnx_model()
            elif model_store.MODELS[name] is model_store.PERSON_MATTE:
                predictor.read_graph("encoder")
                predictor.read_graph("decoder")
        except TinctError as error:
            if is_disk_full(error):
                raise
            print_error(error.message)
            has_failed = True
    face_detection.read_saved_detector()
    raise Exit(int(has_failed))
