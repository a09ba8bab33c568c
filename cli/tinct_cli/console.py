"""Console output: stream encoding, JSON records, error messages and progress bars."""

import codecs
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def configure_streams() -> None:
    """Make standard output and error accept any text in any locale."""
    codecs.register_error("tinct", _encode_unencodable)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="tinct")  # type: ignore[union-attr]


def _encode_unencodable(error: UnicodeError) -> tuple[bytes, int]:
    """Return the original byte for an undecodable byte of a file name, and an escape for any other character."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    handler = "surrogateescape" if "\udc80" <= character <= "\udcff" else "backslashreplace"
    return character.encode("ascii", handler), error.start + 1


def print_json(document: object) -> None:
    """Print one line of ASCII JSON. A byte of a file name that is not UTF-8 is escaped as in PEP 383."""
    import json

    text = json.dumps(document, default=str, ensure_ascii=False)
    text = text.encode(errors="surrogateescape").decode(errors="surrogateescape")  # UTF-8 names in an ASCII locale
    print(json.dumps(json.loads(text)), flush=True)


def format_error(error: Exception) -> str:
    """Format `error` as a single-line message."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines())


def print_error(message: str) -> None:
    """Print `message` to standard error, prefixed with the program name."""
    print(f"tinct: {message}", file=sys.stderr, flush=True)


@contextmanager
def show_progress(total: int, label: str) -> Iterator[Callable[[], None]]:
    """Yield a callback for each of `total` steps. It advances a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
