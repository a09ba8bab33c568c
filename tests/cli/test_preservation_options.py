"""--colour-space and --metadata."""

import pytest
from PIL import Image
from PIL.ExifTags import Base

from tests.support.image_file_builders import DISPLAY_P3, build_exif, build_rgb_profile
from tests.support.portrait_images import PORTRAIT_PIXELS

APPLY, SUGGEST = ("apply", "--style", "auto"), ("suggest", "--count", 1)
MINIMAL, MAXIMAL = (
    ("--colour-space", "srgb", "--metadata", "credits"),
    ("--colour-space", "source", "--metadata", "all"),
)


@pytest.mark.parametrize(
    ("arguments", "has_profile", "expected_tags"),
    [
        (APPLY, True, {Base.ImageDescription}),
        (APPLY + MINIMAL, False, set()),
        (SUGGEST, False, set()),
        (SUGGEST + MAXIMAL, True, {Base.ImageDescription, Base.Model}),
        pytest.param(("portrait",), True, {Base.ImageDescription}, marks=pytest.mark.system),
        pytest.param(("portrait", *MINIMAL), False, set(), marks=pytest.mark.system),
    ],
)
def test_command_keeps_profile_and_tags_by_option(run_tinct, arguments, has_profile, expected_tags):
    exif = build_exif(ImageDescription="Collins", Model="Camera")
    Image.fromarray(PORTRAIT_PIXELS).save("p3.jpg", icc_profile=build_rgb_profile(DISPLAY_P3), exif=exif)
    result = Image.open(run_tinct(*arguments, "p3.jpg", "-o", "out").stdout[0])
    assert ("icc_profile" in result.info, set(result.getexif())) == (has_profile, expected_tags)
