"""Which tags each metadata mode keeps, and which ones a change of geometry makes false."""

from dataclasses import replace

from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from tinct.photo.metadata.types import MAIN_IFD, ExifKey, Metadata
from tinct.photo.metadata.xmp import DUBLIN_CORE, Property

PHOTOSHOP = "http://ns.adobe.com/photoshop/1.0/"
PANORAMA = "http://ns.google.com/photos/1.0/panorama/"
_BASIC, _EXIF, _TIFF = (f"http://ns.adobe.com/{name}/1.0/" for name in ("xap", "exif", "tiff"))
_JPEG_SIGNATURE, _BASE64_JPEG_SIGNATURE = b"\xff\xd8\xff", "/9j/"

_DESCRIPTIVE_EXIF = {
    *((MAIN_IFD, tag) for tag in (Tag.ImageDescription, Tag.XPTitle, Tag.XPSubject, Tag.XPKeywords)),
    *((IFD.Exif, tag) for tag in (Tag.DateTimeOriginal, Tag.OffsetTimeOriginal, Tag.SubsecTimeOriginal)),
    *((IFD.Exif, tag) for tag in (Tag.DateTimeDigitized, Tag.OffsetTimeDigitized, Tag.SubsecTimeDigitized)),
}
PANORAMA_WIDTHS = {"CroppedAreaImageWidthPixels", "CroppedAreaLeftPixels", "FullPanoWidthPixels"}
PANORAMA_HEIGHTS = {"CroppedAreaImageHeightPixels", "CroppedAreaTopPixels", "FullPanoHeightPixels"}
_DESCRIPTIVE_XMP = {
    DUBLIN_CORE: {"title", "description", "subject", "creator", "rights"},
    PHOTOSHOP: {"DateCreated", "Headline"},
    _BASIC: {"CreateDate"},
    _EXIF: {"DateTimeOriginal", "DateTimeDigitized"},
    "http://ns.adobe.com/lightroom/1.0/": {"hierarchicalSubject"},
    PANORAMA: {
        *("ProjectionType", "UsePanoramaViewer", "InitialHorizontalFOVDegrees", "InitialCameraDolly"),
        *(f"{view}{axis}Degrees" for view in ("Pose", "InitialView") for axis in ("Heading", "Pitch", "Roll")),
        *PANORAMA_WIDTHS,
        *PANORAMA_HEIGHTS,
    },
}

# The main directory of a TIFF file also describes and locates its pixels, so even `all` has an allow-list for it.
_ALL_MAIN_TAGS = {
    *(Tag.DocumentName, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime, Tag.HostComputer, Tag.XPComment, Tag.XPAuthor),
    *(Tag.Rating, Tag.RatingPercent, Tag.CameraSerialNumber, Tag.UniqueCameraModel),
}
# These describe the encoding or the identity of the input file.
_FALSE_EXIF_TAGS = {
    *(Tag.ExifImageWidth, Tag.ExifImageHeight, Tag.ColorSpace, Tag.Gamma, Tag.ComponentsConfiguration),
    *(Tag.CompressedBitsPerPixel, Tag.ImageUniqueID, IFD.Interop, IFD.Exif, IFD.GPSInfo),
    0xEA1C,  # Microsoft's padding
    0xEA1D,  # the displacement of the maker note
}
_FALSE_XMP = {
    DUBLIN_CORE: {"format"},
    PHOTOSHOP: {"ColorMode", "ICCProfile", "LegacyIPTCDigest"},
    _BASIC: {"Thumbnails", "PageInfo"},
    _EXIF: {"PixelXDimension", "PixelYDimension", "ColorSpace", "ImageUniqueID", "NativeDigest"},
    "http://ns.adobe.com/xap/1.0/mm/": {"InstanceID"},
}
_TRUE_TIFF_PROPERTIES = {"Make", "Model", "Artist", "Copyright", "ImageDescription", "Software", "DateTime"}
# Prefixes of namespaces that describe attachments (gain maps, depth maps, clips) or edits still to be applied.
_FALSE_NAMESPACES = (
    "http://ns.adobe.com/hdr-gain-map/",
    "http://ns.adobe.com/camera-raw",
    "http://ns.adobe.com/xmp/note/",
    "http://ns.apple.com/HDRGainMap/",
    "http://ns.apple.com/pixeldatainfo/",
    "http://ns.google.com/photos/dd/",
    *(f"http://ns.google.com/photos/1.0/{name}/" for name in ("container", "camera", "image", "depthmap", "audio")),
)

_PIXEL_COORDINATE_TAGS = {
    *((IFD.Exif, tag) for tag in (0x9214, 0xA214)),  # SubjectArea and SubjectLocation
    *((IFD.Exif, tag) for tag in (Tag.FocalPlaneXResolution, Tag.FocalPlaneYResolution)),
}
_PIXEL_COORDINATE_PROPERTIES = {"SubjectArea", "SubjectLocation", "FocalPlaneXResolution", "FocalPlaneYResolution"}
_REGION_PROPERTIES = {"Regions", "RegionInfo", "ImageRegion"}  # of MWG, Microsoft and IPTC


def is_descriptive_tag(key: ExifKey, value: object) -> bool:
    """Return whether the `descriptive` mode keeps an EXIF tag."""
    return key in _DESCRIPTIVE_EXIF and isinstance(value, str | bytes)


def is_descriptive_property(one: Property) -> bool:
    """Return whether the `descriptive` mode keeps an XMP property."""
    return one.is_plain and one.key[1] in _DESCRIPTIVE_XMP.get(one.key[0], ())


def is_valid_result_tag(key: ExifKey, value: object) -> bool:
    """Return whether an EXIF tag is true of a result and holds no image, so that the `all` mode keeps it."""
    directory, tag = key
    if isinstance(value, bytes) and _JPEG_SIGNATURE in value:  # some maker notes embed a preview
        return False
    if directory == MAIN_IFD:
        return tag in _ALL_MAIN_TAGS or key in _DESCRIPTIVE_EXIF
    return tag not in _FALSE_EXIF_TAGS


def is_valid_result_property(one: Property) -> bool:
    """Return whether an XMP property is true of a result and holds no image, so that the `all` mode keeps it."""
    namespace, name = one.key
    if namespace == _TIFF:
        return name in _TRUE_TIFF_PROPERTIES
    is_false = namespace.startswith(_FALSE_NAMESPACES) or name in _FALSE_XMP.get(namespace, ())
    return not (is_false or _BASE64_JPEG_SIGNATURE in one.xml)


def drop_pixel_coordinates(metadata: Metadata) -> Metadata:
    """Return `metadata` without the tags that resizing makes false."""
    return replace(
        metadata,
        exif_tags={key: value for key, value in metadata.exif_tags.items() if key not in _PIXEL_COORDINATE_TAGS},
        xmp_properties=[one for one in metadata.xmp_properties if one.key[1] not in _PIXEL_COORDINATE_PROPERTIES],
    )


def drop_positions(metadata: Metadata) -> Metadata:
    """Return `metadata` without the tags that cropping makes false."""
    metadata = drop_pixel_coordinates(metadata)
    properties = [
        one for one in metadata.xmp_properties if one.key[0] != PANORAMA and one.key[1] not in _REGION_PROPERTIES
    ]
    return replace(metadata, xmp_properties=properties)
