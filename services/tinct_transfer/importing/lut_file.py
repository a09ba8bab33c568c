"""Reading of a LUT file of either kind."""

from tinct.errors import TinctError, attribute_errors_to_field
from tinct.imaging.colour_table import ColourTable
from tinct.photo import Limits
from tinct.storage.format_detection import detect_format
from tinct_transfer.importing.cube_reader import read_cube
from tinct_transfer.importing.hald_image import read_hald


def read_lut(data: bytes, limits: Limits) -> ColourTable:
    """Return the colour map of a .cube file or a Hald image, which are distinguished by content."""
    if not detect_format(data):
        return read_cube(data).compact()
    try:
        return read_hald(data, limits).compact()
    except TinctError as error:
        if "field" in error.metadata:
            raise
        with attribute_errors_to_field("lut"):
            raise
