"""The readers and filters of a ParaView state."""

from pathlib import PurePath, PurePosixPath
from typing import Any

from stages.report.pvsm import Proxy, State
from stages.report.results import Cut, Filter, Isosurfaces, Keep, Layer, Smooth

READERS = {
    ".vtu": "sources/XMLUnstructuredGridReader",
    ".vti": "sources/XMLImageDataReader",
    ".pvd": "sources/PVDReader",
}


class Sources:
    """The pipeline browser's tree, in which layers share the readers and filters that they can."""

    def __init__(self, state: State, results: PurePath) -> None:
        self._state, self._results = state, results
        self._made: dict[tuple[str, tuple[Filter, ...]], Proxy] = {}

    @property
    def readers(self) -> list[Proxy]:
        return [proxy for (_, filters), proxy in self._made.items() if not filters]

    def of(self, layer: Layer) -> Proxy:
        return self._through(layer, layer.filters)

    def _through(self, layer: Layer, filters: tuple[Filter, ...]) -> Proxy:
        file = layer.source.file
        if (file, filters) not in self._made:
            if filters:
                proxy = _filter(self._state, filters[-1], self._through(layer, filters[:-1]))
            else:
                reader, path = READERS[PurePosixPath(file).suffix], (self._results / file)
                proxy = self._state.add(reader, "sources", layer.name, FileName=path.as_posix())
            self._made[file, filters] = proxy
        return self._made[file, filters]


def _filter(state: State, step: Filter, source: Proxy) -> Proxy:
    def add(kind: str, name: str = step.name, source: Proxy = source, **properties: Any) -> Proxy:
        return state.add(f"filters/{kind}", "sources", name, Input=source, **properties)

    match step:
        case Keep(field=field, low=low, high=high):
            array = point_array(field)
            return add(
                "Threshold", SelectInputScalars=array, LowerThreshold=low, UpperThreshold=high
            )
        case Isosurfaces(field=field, levels=levels):
            array = point_array(field)
            return add("Contour", SelectInputScalars=array, ContourValues=levels, ComputeScalars=1)
        case Cut(origin=origin, normal=normal):
            clip = add("Clip", Invert=1)
            plane = "implicit_functions/Plane"
            state.add_helper(clip, "ClipFunction", plane, Origin=origin, Normal=normal)
            return clip
        case Smooth(name=name, crease=crease):
            polygons = add("DataSetSurfaceFilter", f"{name} (polygons)")
            return add("PolyDataNormals", f"{name} (smooth)", polygons, FeatureAngle=crease)


def point_array(name: str) -> tuple[str, ...]:
    return "", "", "", "0", name
