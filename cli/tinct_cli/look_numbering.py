"""File names for `suggest`. A page is the looks, recipes and contact sheet of one request for one photo.

A repeated request reuses its page's names, and any other request continues the numbering.
"""

import hashlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tinct.storage.result_ledger import Ledger, compute_sha256
from tinct_cli.output_paths import EXTENSIONS


@dataclass(frozen=True)
class Page:
    """The paths of a page. `numbers`, `images` and `recipes` have one element for each look, best first."""

    numbers: tuple[int, ...]
    images: tuple[Path, ...]
    recipes: tuple[Path, ...]
    sheet: Path


def compute_page_id(photo: Path, stem: Path, request: object) -> str:
    """Return an ID for the content of `photo`, the output `stem` and the repr of the `request` options."""
    digest = compute_sha256(photo) if photo.is_file() else ""
    return hashlib.sha256(ascii((digest, stem.name, request)).encode()).hexdigest()[:16]


def plan_page(ledger: Ledger, stem: Path, extension: str, look_count: int, get_page_id: Callable[[], str]) -> Page:
    """Return the paths of `look_count` looks: the numbers assigned to the page, then the lowest available ones.

    `get_page_id` reads the photo, so it is called only if `ledger` has a page for `stem`.
    """
    assigned_numbers: list[int] = []
    available_numbers: list[int] = []
    for number in itertools.count(1):
        recipe = Path(f"{stem}-{number}.json")
        if len(available_numbers) >= look_count and not ledger.get_latest_entry(recipe.name):
            break
        if owner_page_id := ledger.get_page_id(recipe.name):
            if owner_page_id == get_page_id():
                assigned_numbers.append(number)
        elif not (_has_other_image(ledger, recipe, extension) or ledger.get_page_id(get_sheet_path(stem, number).name)):
            available_numbers.append(number)
    numbers = tuple((assigned_numbers + available_numbers)[:look_count])
    return Page(
        numbers,
        images=tuple(Path(f"{stem}-{number}{extension}") for number in numbers),
        recipes=tuple(Path(f"{stem}-{number}.json") for number in numbers),
        sheet=get_sheet_path(stem, numbers[0]),
    )


def get_sheet_path(stem: Path, first_number: int) -> Path:
    """Return the path of the contact sheet of the page that starts at `first_number`."""
    return Path(f"{stem}-sheet.jpg" if first_number == 1 else f"{stem}-sheet-{first_number}.jpg")


def _has_other_image(ledger: Ledger, recipe: Path, extension: str) -> bool:
    """Return whether writing `recipe` would pair it with another result, or with its previous image."""
    has_recipe = recipe.exists()
    for other_extension in EXTENSIONS.values():
        image = recipe.with_suffix(other_extension)
        if ledger.is_unchanged_result(image.name) or (has_recipe and other_extension != extension and image.exists()):
            return True
    return False
