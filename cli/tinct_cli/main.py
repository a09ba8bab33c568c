"""The `tinct` command. Heavy libraries are imported inside the command functions, to keep --help fast."""

import atexit
import gc
import os
import signal
import sys
import threading
from typing import Annotated, NoReturn

import typer

from tinct_cli.commands import catalog, collection, looks, lut, models, portrait, recipe, serve, styles
from tinct_cli.console import configure_streams, format_error, print_error
from tinct_cli.resource_exhaustion import is_out_of_memory

INTERRUPTED_EXIT_CODE = 130
GC_DELAY_SECONDS = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("tinct"))
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Content-aware photo looks and studio portraits."""


app.command(name="suggest")(looks.suggest_looks)
app.command(name="apply")(looks.apply_look)
app.command(name="lut")(lut.export_lut)
app.command(name="portrait")(portrait.stylize_portraits)
app.command(name="styles")(styles.list_styles)
app.command(name="serve")(serve.run_service)
app.add_typer(recipe.app, name="recipe")
app.add_typer(catalog.app, name="catalog")
app.add_typer(collection.app, name="collection")
app.add_typer(models.app, name="models")


def run_command(arguments: list[str]) -> int:
    """Run a command and return its exit status. An expected error is printed as one line, without a traceback."""
    try:
        return app(arguments or ["--help"], prog_name="tinct", standalone_mode=False) or 0
    except typer.TyperException as error:
        print_error(" ".join(error.format_message().split()))
        return error.exit_code
    except Exception as error:
        if is_out_of_memory(error):
            print_error("out of memory; free memory, or set TINCT_THREADS=1 to process one photo at a time")
            return 1
        from tinct.errors import TinctError

        if not isinstance(error, TinctError | OSError):
            raise
        print_error(format_error(error))
        return 1


def main() -> NoReturn:
    """Configure the process, run the command in `sys.argv` and exit."""
    configure_streams()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each OpenBLAS copy would start a thread pool on import
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Tinct prints or logs every gRPC error itself
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the same cleanup as for SIGINT
    _postpone_garbage_collection()
    exit_codes: list[int] = []
    atexit.register(lambda: exit_codes and _exit_immediately(*exit_codes))  # registered first, so it runs last
    exit_codes.append(run_command(sys.argv[1:]))
    if exit_codes == [INTERRUPTED_EXIT_CODE]:
        _exit_immediately(INTERRUPTED_EXIT_CODE)  # does not join the workers, whose results are discarded
    sys.exit(*exit_codes)


def _postpone_garbage_collection() -> None:
    """Disable the collector for `GC_DELAY_SECONDS`. Collections during imports cost about 10% of a short run."""
    gc.disable()
    timer = threading.Timer(GC_DELAY_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()


def _exit_immediately(exit_code: int) -> NoReturn:
    """Flush the streams and exit without interpreter finalisation, which costs about 20% of a short run."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            exit_code = exit_code or 1
    os._exit(exit_code)
