"""The names and formats of output files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from typer import BadParameter

from tinct.storage.result_ledger import fold_name
from tinct_cli.options import FormatName

EXTENSIONS = {"jpeg": ".jpg", "png": ".png", "webp": ".webp", "avif": ".avif", "heic": ".heic", "tiff": ".tiff"}
_FORMAT_BY_EXTENSION: dict[str, FormatName] = {
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".png": "png",
    ".webp": "webp",
    ".avif": "avif",
    ".heic": "heic",
    ".heif": "heic",
    ".tif": "tiff",
    ".tiff": "tiff",
}
_UNSUPPORTED_EXTENSIONS = {".bmp", ".dng", ".exr", ".gif", ".jp2", ".jxl", ".pdf", ".ppm", ".psd", ".svg"}


def get_extension_format(output: Path, requested_format: FormatName | None) -> FormatName | None:
    """Return the format that the extension of an output file sets, or None if `output` is a directory."""
    extension = "" if output.is_dir() else output.suffix.lower()
    if extension in _UNSUPPORTED_EXTENSIONS:
        raise BadParameter(
            f"{extension} is not supported; expected one of {' '.join(_FORMAT_BY_EXTENSION)}", param_hint="--output"
        )
    extension_format = _FORMAT_BY_EXTENSION.get(extension)
    if extension_format and requested_format and extension_format != requested_format:
        raise BadParameter(f"{requested_format} conflicts with the extension of {output}", param_hint="--format")
    return extension_format


def resolve_output_file(output: Path, default_stem: str, extension: str) -> Path:
    """Return `output`, which must end in `extension`, or the default name in it if it is a directory."""
    path = output / f"{default_stem}{extension}" if output.is_dir() or not output.suffix else output
    if path.suffix.lower() != extension:
        raise BadParameter(f"{path} must end in {extension}", param_hint="--output")
    return path


def assign_unique_stems(names: Sequence[Path]) -> list[Path]:
    """Return each of `names` without its extension. Colliding stems get it as a suffix, then a number."""
    stem_counts = Counter(_fold_path(name.with_suffix("")) for name in names)
    used_keys = {key for key, count in stem_counts.items() if count == 1}
    stems = []
    for name in names:
        stem = name.with_suffix("")
        if stem_counts[_fold_path(stem)] > 1:
            stem = base_stem = Path(f"{stem}_{name.suffix[1:]}")
            number = 1
            while _fold_path(stem) in used_keys:
                number += 1
                stem = Path(f"{base_stem}_{number}")
            used_keys.add(_fold_path(stem))
        stems.append(stem)
    return stems


def _fold_path(path: Path) -> str:
    return fold_name(str(path))
