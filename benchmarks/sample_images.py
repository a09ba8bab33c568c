"""Benchmark inputs: real photos resized and encoded on demand."""

import pillow_heif
from PIL import Image, ImageOps

PHONE_TILE_PX = 512  # the HEIC tile size that phone cameras use


def sample(photos_directory, subject, size, format, output_directory):
    """Return the path of a `subject`, "scene" or "person", creating it in `output_directory` if it does not exist."""
    path = output_directory / f"{subject}-{size[0]}x{size[1]}.{format}"
    if path.exists():
        return path
    if subject == "scene":
        source_path = max(photos_directory.glob("large/*.jpg"), key=lambda file: Image.open(file).width)
    else:
        source_path, size = min(photos_directory.glob("headshots/london/*")), size[::-1]
    image = ImageOps.fit(Image.open(source_path).convert("RGB"), size, Image.Resampling.BICUBIC)
    if format == "heic":  # tiled and with a thumbnail, like a phone camera's output
        options = {"quality": 55, "enc_params": {"preset": "ultrafast"}, "thumbnails": [320]}
        pillow_heif.from_pillow(image).save(path, tile_size=PHONE_TILE_PX, **options)
    else:
        options = {"png": {"compress_level": 3}, "tiff": {"compression": "tiff_lzw"}, "avif": {"speed": 10}}
        image.save(path, format, **options.get(format, {"quality": 90}))
    return path
