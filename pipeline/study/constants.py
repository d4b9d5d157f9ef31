"""A note where the name e, which a study may have meant as its own, was read as Euler's number."""

from collections.abc import Iterator
from typing import Any

from pipeline.study.reading import GEODESIC_SECTIONS, Study
from stages.problem.formula.tokens import has_bare_e

_WITH_FORMULAS = ("parameters", "metric", "surface", *GEODESIC_SECTIONS)


def euler_notes(study: Study) -> tuple[str, ...]:
    metric, surface = study.settings.metric, study.settings.surface
    declared = [*study.scope.parameters]
    if metric:
        functions = (text.partition("(")[0] for text in metric.functions)
        declared += [*metric.coordinates, *metric.symbols, *functions]
    if surface:
        declared += [*surface.coordinates, surface.height or ""]
    if "e" in map(str.strip, declared):
        return ()
    keys = [
        f"{section}.{name}"
        for section in _WITH_FORMULAS
        for name, value in study.table.get(section, {}).items()
        if any(map(has_bare_e, _texts(value)))
    ]
    note = (
        f"In {', '.join(keys)}, e was read as Euler's number, 2.718…. If it is a constant of your "
        f"own, declare it in [parameters]{'' if surface else ' or metric.symbols'}."
    )
    return (note,) if keys else ()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
