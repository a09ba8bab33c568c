"""Baking of a recipe into a 3D lookup table with `size` nodes on each axis."""

import functools
from collections.abc import Callable

import numpy as np

from tinct.imaging.colour_conversion import convert_planes_to_lab, decode_srgb, encode_srgb_in_place
from tinct.imaging.colour_table import create_grid
from tinct.runtime.array_types import Floats
from tinct_transfer.colour_map import evaluation_v1, evaluation_v2
from tinct_transfer.colour_map.correction import Correction, apply_correction
from tinct_transfer.colour_map.recipe import Recipe, get_table
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.colour_map.recipe_v2 import RecipeV2


@functools.lru_cache(maxsize=4)
def compute_node_lab(size: int) -> Floats:
    """Return the Lab, (3, size³), of the table's input nodes. Red varies fastest."""
    return _convert_grid_to_lab(*[decode_srgb(np.linspace(0, 1, size, dtype=np.float32))] * 3)


def transpose_lut(table: Floats) -> Floats:
    """Return `table`, (3, size³), as the (size³, 3) nodes in 0..1 that floating-point interpolation reads."""
    return np.ascontiguousarray(table.T.clip(0, 1), np.float32)


def bake_lut(
    recipe: Recipe, size: int, strength: float, adjust_lightness: Callable[[Floats], Floats] = lambda values: values
) -> Floats:
    """Return the encoded sRGB output, (3, size³) in 0..1, at each node.

    `strength`, in 0..1, interpolates from the identity. `adjust_lightness` maps the output L of the nodes, (1, size³).
    """
    if isinstance(recipe, RecipeV2) and recipe.has_only_table:
        output_rgb = create_grid(size)
    else:
        output_rgb = _bake_parameters(recipe, size, adjust_lightness)
    if table := get_table(recipe):
        output_rgb = table.map_colours(output_rgb)
    if strength == 1:
        return output_rgb
    input_rgb = create_grid(size)
    return np.asarray(input_rgb + np.float32(strength) * (output_rgb - input_rgb))


def _bake_parameters(recipe: Recipe, size: int, adjust_lightness: Callable[[Floats], Floats]) -> Floats:
    """Return the encoded sRGB output of every step of `recipe` before its table."""
    lab = compute_node_lab(size)
    output_rgb: Floats
    if isinstance(recipe, RecipeV1):
        lightness = adjust_lightness(evaluation_v1.apply_tone_curves(recipe[None], lab[0]))
        output_rgb = evaluation_v1.apply_recipes(recipe[None], lab, lightness)[0]
    else:
        lab = lab if recipe.correction.is_identity else _correct_nodes(recipe.correction, size)
        lightness = adjust_lightness(evaluation_v2.compute_lightness(recipe[None], lab))
        output_rgb = evaluation_v2.apply_grades(recipe[None], lab, lightness)[0]
    encode_srgb_in_place(output_rgb.reshape(-1))
    return np.asarray(output_rgb)


def _correct_nodes(correction: Correction, size: int) -> Floats:
    """Return the Lab, (3, size³), of the nodes after `correction`, which has an independent curve for each channel."""
    return _convert_grid_to_lab(*apply_correction(correction, np.tile(decode_srgb(np.linspace(0, 1, size)), (3, 1))))


def _convert_grid_to_lab(red: Floats, green: Floats, blue: Floats) -> Floats:
    """Return the Lab, (3, size³), of the grid whose axes have these linear values, each (size,)."""
    nodes = np.empty((3, len(blue), len(green), len(red)), np.float32)
    nodes[0], nodes[1], nodes[2] = red, green[:, None], blue[:, None, None]
    convert_planes_to_lab(nodes.reshape(3, -1))
    return nodes.reshape(3, -1)


def format_cube_file(recipe: Recipe, size: int, strength: float) -> str:
    """Return the baked table as the text of a .cube file."""
    values = bake_lut(recipe, size, strength).clip(0, 1).T.ravel().tolist()
    return f'TITLE "Tinct look"\nLUT_3D_SIZE {size}\n' + "%.5f %.5f %.5f\n" * size**3 % tuple(values)
