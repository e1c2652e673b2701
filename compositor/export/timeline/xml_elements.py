"""XML construction shared by the FCPXML and XMEML writers."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from compositor.export.timeline.timecode import Timecode


def get_timecode_format(timecode: Timecode) -> str:
    """Return "DF" for a drop-frame `timecode`, and "NDF" otherwise."""
    return "DF" if timecode.is_drop_frame else "NDF"


def add_xml_element(parent: Element, tag: str, /, **attributes: object) -> Element:
    """Append a child element to `parent` and return it. Attribute values are converted with `str`."""
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def add_text_elements(parent: Element, /, **text_by_tag: object) -> None:
    """Append `<tag>text</tag>` to `parent` for each keyword, in order."""
    for tag, text in text_by_tag.items():
        SubElement(parent, tag).text = str(text)


def format_xml_document(root: Element) -> str:
    """Indent `root` in place, and serialize it with an XML declaration and a doctype."""
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n{tostring(root, "unicode")}\n'
