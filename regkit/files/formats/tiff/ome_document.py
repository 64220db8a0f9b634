"""An OME-XML document but for its <Pixels>: the instrument, the people, the plate and the annotations."""

from collections.abc import Callable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# Annotations that tell how one file is laid out.
_MODULO = "openmicroscopy.org/omero/dimension/modulo"
_PYRAMID = "openmicroscopy.org/PyramidResolution"
_OF_PLACE = ("ROI", "ROIRef", "StageLabel", "MicrobeamManipulation", "MicrobeamManipulationRef")


def parsed(xml: str | bytes) -> Element:
    """The document, with its own schema as the default, so that its tags need no prefix in any version."""
    root = ElementTree.fromstring(xml)
    schema = root.tag.removesuffix("OME")
    for element in root.iter():
        if schema and not element.tag.startswith("{"):
            element.set("xmlns", "")  # An annotation's own XML is in no schema.
        element.tag = element.tag.removeprefix(schema)
    root.set("xmlns", schema.strip("{}"))
    return root


def kept(root: Element, image: Element) -> bytes:
    """Cut the document down to one image, with its <Pixels> left empty, and return it."""
    _remove(root, lambda each: each.tag == "Image" and each is not image)
    _remove(root, lambda each: _name(each) == "ImageRef" and each.get("ID") != image.get("ID"))
    _remove_annotations(root, _PYRAMID)
    image.findall("Pixels")[0].clear()
    return ElementTree.tostring(root)


def unplaced(root: Element) -> bytes:
    """Cut it down further, to what is true wherever the pixels are moved."""
    _remove(root, lambda each: _name(each) in _OF_PLACE)
    return ElementTree.tostring(root)


def says_more(root: Element) -> bool:
    """Whether what is left has anything but the bare image."""
    return any(_name(each) not in ("OME", "Image", "Pixels", "StructuredAnnotations") for each in root.iter())


def merged(new: str, old: bytes | None, channels: Sequence[tuple[dict[str, str], Sequence[bytes]]]) -> bytes:
    """The `old` document with the <Pixels> of the `new`, whose channels get these attributes and settings."""
    root = parsed(new)
    pixels = root.findall("Image/Pixels")[0]
    for channel, (attributes, settings) in zip(pixels.iterfind("Channel"), channels, strict=False):
        channel.attrib.update(attributes)
        channel[:] = map(ElementTree.fromstring, settings)
    if old is not None:
        fresh, root = root, parsed(old)
        root.set("UUID", fresh.attrib["UUID"])
        if fresh.find("StructuredAnnotations") is None:  # It has no axes but the five.
            _remove_annotations(root, _MODULO)
        image = root.findall("Image")[0]
        image[list(image).index(image.findall("Pixels")[0])] = pixels
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True))


def _name(element: Element) -> str:
    """Before 2016, regions, plates and annotations had schemas of their own."""
    return element.tag.rpartition("}")[2]


def _remove(root: Element, is_unwanted: Callable[[Element], bool]) -> None:
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if not is_unwanted(child)]


def _remove_annotations(root: Element, namespace: str) -> None:
    gone = {each.get("ID") for each in root.iter() if each.get("Namespace") == namespace} - {None}
    if gone:
        _remove(root, lambda each: each.get("ID") in gone)
