"""Reading and writing the top-level properties of an XMP packet, in time that is linear in its size."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from xml.parsers import expat

MAX_PARSED_BYTES = 1 << 20  # editors append megabytes of edit history
MAX_PROPERTY_COUNT = 2048  # raw converters write a few hundred
MAX_PROPERTY_NODES = 8192  # elements, attributes and texts; a property with more cannot fit in a JPEG segment

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
_CONTAINER_NAMESPACES = {RDF, "adobe:ns:meta/", ""}

type PropertyKey = tuple[str, str]  # namespace URI, local name


@dataclass(frozen=True)
class Property:
    """A top-level property."""

    key: PropertyKey
    xml: str  # one element
    namespaces: Mapping[str, str]  # the URI of each prefix in `xml`
    texts: Sequence[str]  # the non-empty text nodes
    is_plain: bool = True  # a text or an array of texts, without fields or qualifiers other than the language


def create_property(prefix: str, key: PropertyKey, texts: Sequence[str], array_type: str = "") -> Property:
    """Return a property with one text, or with an array of `texts` if `array_type` is Alt, Bag or Seq."""
    language = ' xml:lang="x-default"' if array_type == "Alt" else ""
    items = "".join(f"<rdf:li{language}>{escape(text)}</rdf:li>" for text in texts)
    content = f"<rdf:{array_type}>{items}</rdf:{array_type}>" if array_type else escape(texts[0])
    return Property(key, f"<{prefix}:{key[1]}>{content}</{prefix}:{key[1]}>", {prefix: key[0]}, texts)


def parse_properties(packet: bytes) -> dict[PropertyKey, Property]:
    """Return the complete properties in the first MAX_PARSED_BYTES of `packet`, up to its first error.

    A document type declaration is an error: XMP forbids it, and its entities can expand without bound.
    """
    reader, parser = _PropertyReader(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start_element, reader.end_element
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = reader.fragments.append, _reject_doctype
    with suppress(expat.ExpatError, ValueError, LookupError):
        parser.Parse(packet[:MAX_PARSED_BYTES], False)
    return reader.properties


def build_packet(properties: Iterable[Property]) -> bytes:
    """Return a packet with `properties`, or no bytes if there are none."""
    descriptions = build_descriptions(properties)
    return wrap_descriptions(descriptions) if descriptions else b""


def build_descriptions(properties: Iterable[Property]) -> str:
    """Return `properties` in one `rdf:Description` element for each set of namespaces."""
    elements_by_declarations: dict[str, list[str]] = {}
    for one in properties:
        declarations = "".join(
            f' {f"xmlns:{prefix}".rstrip(":")}="{escape(uri)}"'
            for prefix, uri in sorted(one.namespaces.items())
            if prefix != "rdf"
        )
        elements_by_declarations.setdefault(declarations, []).append(one.xml)
    return "".join(
        f'<rdf:Description rdf:about=""{declarations}>{"".join(elements)}</rdf:Description>'
        for declarations, elements in elements_by_declarations.items()
    )


def wrap_descriptions(descriptions: str) -> bytes:
    """Return the packet that holds the `rdf:Description` elements in `descriptions`."""
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF xmlns:rdf="{RDF}">{descriptions}</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def _reject_doctype(*_declaration: object) -> None:
    raise ValueError("the XMP packet has a document type declaration")


@dataclass
class _OpenProperty:
    key: PropertyKey
    depth: int = 0
    is_plain: bool = True
    parts: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    namespaces: dict[str, str] = field(default_factory=dict)


class _PropertyReader:
    """expat handlers. They resolve prefixes, because expat would copy a namespace URI of any length into every name."""

    def __init__(self) -> None:
        self.properties: dict[PropertyKey, Property] = {}
        self.fragments: list[str] = []
        self._uris: dict[str, str] = {}
        self._open: _OpenProperty | None = None

    def start_element(self, tag: str, attributes: dict[str, str]) -> None:
        self._flush_text()
        self._uris.update((name[6:], uri) for name, uri in attributes.items() if name.partition(":")[0] == "xmlns")
        attributes = {name: value for name, value in attributes.items() if name.partition(":")[0] != "xmlns"}
        key = self._resolve_name(tag)
        if self._open is None and key[0] in _CONTAINER_NAMESPACES:
            for name, value in attributes.items():
                if ":" in name and (attribute_key := self._resolve_name(name))[0] not in _CONTAINER_NAMESPACES:
                    self._add_property(create_property(name.partition(":")[0], attribute_key, [value]))
            return
        current = self._open = self._open or _OpenProperty(key)
        current.is_plain &= (current.depth == 0 or key[0] == RDF) and attributes.keys() <= {"xml:lang"}
        current.depth += 1
        if len(current.parts) <= MAX_PROPERTY_NODES:
            prefixes = {name.rpartition(":")[0] for name in (tag, *attributes)}
            current.namespaces.update((prefix, self._uris[prefix]) for prefix in prefixes & self._uris.keys())
            current.parts += [f"<{tag}", *(f' {name}="{escape(value)}"' for name, value in attributes.items()), ">"]

    def end_element(self, tag: str) -> None:
        self._flush_text()
        if (current := self._open) is None:
            return
        current.depth -= 1
        if len(current.parts) <= MAX_PROPERTY_NODES:
            current.parts.append(f"</{tag}>")
        if current.depth == 0:
            self._open = None
            if len(current.parts) <= MAX_PROPERTY_NODES:
                xml = "".join(current.parts)
                self._add_property(Property(current.key, xml, current.namespaces, current.texts, current.is_plain))

    def _resolve_name(self, name: str) -> PropertyKey:
        prefix, _, local_name = name.rpartition(":")
        return self._uris.get(prefix, ""), local_name

    def _add_property(self, one: Property) -> None:
        if len(self.properties) < MAX_PROPERTY_COUNT:
            self.properties.setdefault(one.key, one)

    def _flush_text(self) -> None:
        current = self._open
        if current and len(current.parts) <= MAX_PROPERTY_NODES and (text := "".join(self.fragments).strip()):
            current.parts.append(escape(text))
            current.texts.append(text)
        self.fragments.clear()
