"""Operations on a recipe of either format. Colours are Lab with L in 0..1."""

from tinct.errors import create_field_error
from tinct.imaging.colour_table import ColourTable
from tinct.runtime.array_types import Floats
from tinct.v1 import look_pb2
from tinct_transfer.colour_map import evaluation_v1, evaluation_v2
from tinct_transfer.colour_map.recipe_v1 import RecipeV1
from tinct_transfer.colour_map.recipe_v2 import RecipeV2

type Recipe = RecipeV1 | RecipeV2

V2_ONLY_FIELDS = {"correction", "grade", "table"}
COMMON_FIELDS = {"version", "method", "skin_protection"}


def parse_recipe_message(message: look_pb2.Recipe) -> Recipe:
    """Validate and convert `message`. Raise INVALID_FIELD for a field that is invalid or of the other version."""
    if message.version not in (1, 2):
        raise create_field_error("recipe.version", f"must be 1 or 2, not {message.version or 'missing'}")
    for field, _ in message.ListFields():
        if field.name not in COMMON_FIELDS and (field.name in V2_ONLY_FIELDS) != (message.version == 2):
            raise create_field_error(f"recipe.{field.name}", f"is not a field of version {message.version}")
    return RecipeV1.from_message(message) if message.version == 1 else RecipeV2.from_message(message)


def get_table(recipe: Recipe) -> ColourTable | None:
    """Return the table of a single `recipe`, if it has one."""
    return recipe.table if isinstance(recipe, RecipeV2) else None


def compute_output_lab(recipes: Recipe, lab: Floats) -> Floats:
    """Return the output, (k, 3, n), of a batch of k `recipes` for the (3, n) input colours `lab`."""
    if isinstance(recipes, RecipeV1):
        colours = evaluation_v1.apply_recipes(recipes, lab)
    else:
        colours = evaluation_v2.apply_grades(recipes, evaluation_v2.correct_lab(recipes.correction, lab))
        evaluation_v2.apply_tables(recipes, colours)
    evaluation_v1.convert_batch_to_lab(colours)
    return colours
