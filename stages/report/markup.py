"""Values and formulas as HTML. Templates escape everything that isn't made here."""

import base64
import html
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jinja2
import numpy as np
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from stages.report.glossary import STATUSES

TEMPLATES = Path(__file__).with_name("templates")
UNDEFINED = "—"
MOST_ITEMS = 20
TALL = ("mfrac", "mtable", "msqrt")
# Errors are small, and are read for their size. Other results are good to about this many digits.
SMALL, SMALL_DIGITS, DIGITS = 1e-4, 3, 12


def render(template: str, **content: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "mathml": mathml, "embedded": embedded}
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


def shown(value: Any) -> str:
    value = plain(value)
    if isinstance(value, list | tuple):
        rest = f", … {len(value)} in all" if len(value) > MOST_ITEMS else ""
        return f"({', '.join(map(shown, value[:MOST_ITEMS]))}{rest})"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        digits = SMALL_DIGITS if abs(value) < SMALL else DIGITS
        return f"{value:.{digits}g}" if math.isfinite(value) else UNDEFINED
    return UNDEFINED if value is None else str(value)


def plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def leaves(item: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in nested dicts with its dotted path. A list of dicts is left to the tables."""
    if isinstance(item, Mapping):
        for key, part in item.items():
            yield from leaves(part, f"{path}.{key}" if path else key)
    elif not (isinstance(item, list | tuple) and any(isinstance(part, Mapping) for part in item)):
        yield path, item
