"""Portrait quality metrics: `python -m benchmarks.portrait_quality PHOTOS`. Writes contact sheets to out/portraits."""

import io
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

import tinct_embedded
from benchmarks import portrait_fidelity, portrait_style
from tinct.imaging import face_detection
from tinct.photo import read_photo
from tinct_portrait.collection import builder
from tinct_portrait.face.subject_detection import find_faces
from tinct_portrait.imaging.geometry import ImagePyramid

OUTPUT_DIRECTORY = Path("out/portraits")
CHEEKS = (0.25, 0.75), (0.32, 0.52)  # across and down the detector's box
COLLECTION_NAMES = ("blue", "vintage", "studio-light")


def write_contact_sheet(name, images, column_count, cell_size=(300, 400)):
    canvas = Image.new("RGB", (column_count * cell_size[0], -(-len(images) // column_count) * cell_size[1]))
    for i, image in enumerate(images):
        canvas.paste(
            ImageOps.pad(Image.fromarray(image), cell_size),
            (i % column_count * cell_size[0], i // column_count * cell_size[1]),
        )
    canvas.save(OUTPUT_DIRECTORY / f"{name}.jpg", quality=90)


def decode_image(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def encode_jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95)
    return file.getvalue()


def convert_to_lab(pixels):
    return cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def crop_lab_region(pixels, face, x_range, y_range):
    """Return the Lab (n, 3) of a rectangle whose ranges are fractions of the detector's box `face`."""
    left, right = (max(0, round(face.left + fraction * face.width)) for fraction in x_range)
    top, bottom = (max(0, round(face.top + fraction * face.height)) for fraction in y_range)
    return convert_to_lab(pixels)[top:bottom, left:right].reshape(-1, 3)


def measure_cheek_lightness(pixels, face):
    return np.median(crop_lab_region(pixels, face, *CHEEKS)[:, 0])


def measure_chroma_change(before, after, face, x_range, y_range, select_pixels):
    """Return the median (a, b) shift of the selected pixels of a rectangle, or NaN if at most 5% are selected."""
    input_lab, output_lab = (
        crop_lab_region(before, face, x_range, y_range),
        crop_lab_region(after, face, x_range, y_range),
    )
    is_selected = select_pixels(input_lab)
    return (
        np.hypot(*np.median(output_lab[is_selected] - input_lab[is_selected], axis=0)[1:])
        if is_selected.sum() > 0.05 * len(input_lab)
        else np.nan
    )


def format_median_and_max(values):
    return f"{np.median(values):.1f} at the median and {max(values):.1f} at most"


def format_chroma_changes(name, changes):
    changes = np.array(changes)[np.isfinite(changes)]
    return f"  {name} moves in (a, b) by {format_median_and_max(changes)}, of {len(changes)}"


def detect_main_face(pixels):
    scale = 400 / max(pixels.shape)
    downsampled = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return max(face_detection.detect_faces(downsampled, threshold=-0.3), key=lambda face: face.score).scale_box(
        1 / scale
    )


def underexpose_two_stops(pixels):
    value = np.arange(256) / 255
    linear = np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4) / 4
    return (
        (255 * np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055))
        .round()
        .astype(np.uint8)[pixels]
    )


def report_colour_preservation(client, london_paths):
    """Print the changes of skin, hair and clothing under the blue collection, across skin tones."""
    skin_lightness, hair_changes, shirt_changes, underexposure_errors = [], [], [], []
    for index, path in enumerate(london_paths):
        before = np.asarray(Image.open(path).reduce(2))
        face, after = (
            detect_main_face(before),
            decode_image(client.portrait(encode_jpeg(before), collection="blue").image),
        )
        skin_lightness.append((measure_cheek_lightness(before, face), measure_cheek_lightness(after, face)))
        hair_changes.append(
            measure_chroma_change(
                before, after, face, (0.3, 0.7), (-0.45, -0.2), lambda input_lab: input_lab[:, 0] < 40
            )
        )
        shirt_changes.append(
            measure_chroma_change(before, after, face, (-0.3, 0), (1.8, 2.2), lambda input_lab: input_lab[:, 0] > 88)
        )
        if index % 2 == 0:
            underexposed_result = decode_image(
                client.portrait(encode_jpeg(underexpose_two_stops(before)), collection="blue").image
            )
            underexposure_errors.append(abs(measure_cheek_lightness(underexposed_result, face) - skin_lightness[-1][1]))
    before, after = np.transpose(skin_lightness)
    print(
        f"Blue collection on {len(skin_lightness)} london people, skin L from {before.min():.0f} to {before.max():.0f}"
    )
    print(f"  slope of output L on input L: {np.polyfit(before, after, 1)[0]:.2f} (target 0.9 or more)")
    print(f"  skin moves in L by {format_median_and_max(abs(after - before))} (target 8)")
    print(format_chroma_changes("hair", hair_changes), format_chroma_changes("clothing", shirt_changes), sep="\n")
    print(f"  two stops down: L differs by {format_median_and_max(underexposure_errors)} (target 10)")


def is_tooth(colours):
    return (colours[:, 0] > 55) & (colours[:, 1] < 0.5 * np.median(colours[:, 1]))


def report_casual_portraits(client, photo_paths):
    """Write each casual portrait in each collection's style, and print its chroma and exposure metrics."""
    sheet_images, chroma, underexposure_errors, teeth_changes = [], [], [], []
    for path in photo_paths:
        pixels = decode_image(path.read_bytes())
        results = {name: client.portrait(path, collection=name).image for name in COLLECTION_NAMES}
        for name, result in results.items():
            (OUTPUT_DIRECTORY / f"{path.stem}-{name}.jpg").write_bytes(result)
        sheet_images += [pixels, *map(decode_image, results.values())]
        chroma.append(np.hypot(*convert_to_lab(sheet_images[-2]).T[1:]).max())
        face, underexposed_result = (
            detect_main_face(pixels),
            client.portrait(encode_jpeg(underexpose_two_stops(pixels)), collection="blue").image,
        )
        underexposure_errors.append(
            abs(
                measure_cheek_lightness(decode_image(underexposed_result), face)
                - measure_cheek_lightness(sheet_images[-3], face)
            )
        )
        teeth_changes.append(measure_chroma_change(pixels, sheet_images[-3], face, (0.4, 0.6), (0.65, 0.85), is_tooth))
    write_contact_sheet("people", sheet_images, 8)
    print(f"{len(photo_paths)} casual portraits")
    print(format_chroma_changes("with the blue collection, the white of teeth", teeth_changes))
    print(f"  the most colourful pixel of any vintage result has a chroma of {max(chroma):.1f}")
    print(f"  two stops down: L differs by {format_median_and_max(underexposure_errors)}")


def report_consistency(client, directory):
    """Print the mean ΔE76 of each photo's cheek colour from the mean of that person's photos."""
    spreads = []
    for person_directory in sorted(directory.iterdir()):
        colours = []
        for path in sorted(person_directory.glob("*.jpg")):
            before, after = decode_image(path.read_bytes()), decode_image(client.portrait(path).image)
            face = detect_main_face(before)
            colours.append([np.median(crop_lab_region(image, face, *CHEEKS), axis=0) for image in (before, after)])
        spreads.extend(np.linalg.norm(colours - np.mean(colours, axis=0), axis=2))
    before, after = np.mean(spreads, axis=0)
    print(f"One person's skin colour spreads by ΔE {before:.1f} before and {after:.1f} after (target half)")


def report_framing(client, photo_paths):
    """Print how far the face moves in the headshot crop when the same photo is placed at the corners of a canvas."""
    offsets, centres = [], []
    for path in photo_paths:
        pixels, boxes = np.asarray(ImageOps.contain(Image.open(path), (600, 600))), []
        for padding in ((0, 500), (0, 700)), ((500, 0), (700, 0)), ((0, 0), (0, 0)):
            canvas = encode_jpeg(np.pad(pixels, (*padding, (0, 0)), constant_values=128))
            result = decode_image(client.portrait(canvas, crop="headshot").image)
            mesh = max(find_faces(ImagePyramid(read_photo(encode_jpeg(result)))), key=lambda face: face.width_px)
            boxes.append(mesh.mesh_landmarks[36:48].mean(axis=0) / result.shape[1::-1])
        offsets.append(np.ptp(boxes, axis=0).max())
        centres += boxes
    deviation = abs(centres - np.median(centres, axis=0)).max(axis=0)
    print(f"Headshot crop, {len(photo_paths)} photos: one face moves by at most {max(offsets):.1%} (target 3%)")
    print(f"  everyone's eyes are within {deviation[0]:.1%} across and {deviation[1]:.1%} down of one position")


def main(photos_directory, temporary_directory):
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)

    def list_photos(name):
        return sorted((photos_directory / name).glob("*.jpg"))

    for name in "blue", "vintage", "platon", "martin":
        builder.build_collection(
            list_photos(f"headshots/{name}"), temporary_directory / f"{name}.collection", lambda *_: None
        )
    with tinct_embedded.connect(collections=temporary_directory) as client:
        for name in "platon", "martin":
            exemplar_paths = list_photos(f"headshots/{name}")
            portrait_style.report_style_strength(
                client, name, exemplar_paths, list_photos("people-masked"), write_contact_sheet
            )
            portrait_style.report_ablation(name, exemplar_paths, temporary_directory, write_contact_sheet)
        report_consistency(client, photos_directory / "same-person")
        report_colour_preservation(client, list_photos("headshots/london"))
        report_casual_portraits(client, list_photos("people"))
        report_framing(client, list_photos("people")[::2])
    portrait_fidelity.measure_fidelity(list_photos("headshots/london"), temporary_directory, write_contact_sheet)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), Path(directory))
