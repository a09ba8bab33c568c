import cv2
import dlib
import numpy as np
import pytest

from tests.support.images import astronaut, chelsea, coffee, compute_delta_e, decode_image, encode_image, rocket
from tests.transfer.reference_implementation import stylize_reference


def apply_paper_method(client, pixels, style):
    look = client.apply(encode_image(pixels, "PNG"), reference=encode_image(style, "PNG"), method="paper", format="png")
    return decode_image(look.image)


@pytest.mark.parametrize(
    ("load_source", "load_style"),
    [(coffee, rocket), (rocket, chelsea), (chelsea, astronaut), (rocket, coffee), (coffee, chelsea)],
)
def test_paper_method_matches_reference_implementation_within_one_delta_e(client, load_source, load_style):
    assert (
        compute_delta_e(
            apply_paper_method(client, load_source(), load_style()), stylize_reference(load_source(), load_style())
        )
        < 1
    )


def test_paper_method_corrects_darkened_face_by_equation_6(client):
    source = cv2.resize(astronaut()[:300, 80:380], (320, 320))
    dark_style = (rocket() / 255) ** 3
    dark_style[:20] = 1
    dark_style = (dark_style * 255).astype(np.uint8)
    box = dlib.get_frontal_face_detector()(cv2.cvtColor(source, cv2.COLOR_RGB2GRAY))[0]
    expected = stylize_reference(source, dark_style, [(box.left(), box.top(), box.width(), box.height())])

    assert compute_delta_e(expected, stylize_reference(source, dark_style)) > 2
    assert compute_delta_e(apply_paper_method(client, source, dark_style), expected) < 1
