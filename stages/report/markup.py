"""Pages and formulas as HTML. Templates escape everything that isn't made here."""

import base64
import html
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jinja2
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from stages.report.glossary import STATUSES

TEMPLATES = Path(__file__).with_name("templates")
TALL = ("mfrac", "mtable", "msqrt")


def render(template: str, **content: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"mathml": mathml, "embedded": embedded}
    environment.globals["meanings"] = STATUSES
    return environment.get_template(template).render(content).encode()


def mathml(latex: str) -> Markup:
    """The converter's own serialiser unescapes text, which would let markup through."""
    formula = convert_to_element(latex)
    formula.attrib = {"displaystyle": "true"}
    for node in formula.iter():
        node.text = node.text and html.unescape(node.text)
        if node.tag == "mi" and node.text and node.text[1:].isalpha():
            node.set("class", "function")  # It needs space, or "a cos" would read as "acos".
        if node.find("mo[@fence]") is not None and not any(n.tag in TALL for n in node.iter()):
            for fence in node.iterfind("mo[@fence]"):
                fence.set("stretchy", "false")  # Browsers leave room for a fence to grow.
    return Markup(ElementTree.tostring(formula, encoding="unicode", short_empty_elements=False))


def embedded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
