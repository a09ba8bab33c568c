"""Recovery of an edit from one photo before and after it."""

from tinct.errors import create_field_error
from tinct.imaging.colour_table import ColourTable
from tinct_transfer.fitting.shared_content import MatchImage, find_shared_colours, pair_whole_frames
from tinct_transfer.fitting.table_fit import fit_table

# Where structure does not identify the photo, as in a smooth gradient or a negative, one colour map must explain it.
MIN_EXPLAINED_VARIANCE = 0.98


def fit_edit(before: MatchImage, after: MatchImage) -> ColourTable:
    """Return the colour map from `before` to `after`. Raise INVALID_FIELD if they are not one photo."""
    if pairs := find_shared_colours(before, after):
        return fit_table(pairs).table
    pairs = pair_whole_frames(before, after)
    if pairs and (fit := fit_table(pairs)).explained_variance >= MIN_EXPLAINED_VARIANCE:
        return fit.table
    advice = "to match the look of a different photo, pass it as a reference"
    raise create_field_error("after", f"is not the same photo as before; {advice}")
