"""The observations of a fit as points, each with its distance from the fitted solution."""

import numpy as np

from stages.mesh.drawing import Coordinates, finite_mesh, place
from stages.mesh.results import Mesh
from stages.pinn.fit.results import Fitted
from stages.problem.arrays import Array
from stages.problem.fitting import Observations
from stages.problem.geodesics import Placement


def track_mesh(
    fitted: Fitted,
    observations: Observations,
    coordinates: Coordinates,
    placement: Placement,
) -> Mesh:
    """Points of a geodesic. `misfit` is measured in the chart's coordinates."""
    positions = place(coordinates, placement, observations.values)
    return _vertices(positions, fitted, {"tau": observations.inputs[:, 0]}, placement.axes)


def heights_mesh(
    fitted: Fitted,
    observations: Observations,
    coordinates: Coordinates,
    height: str,
    axes: tuple[int, ...],
) -> Mesh:
    """Points on the graph; from three dimensions up, in the volume that spans `axes`."""
    columns = np.column_stack([observations.inputs, observations.values, 0 * observations.values])
    names = (*(x.name for x in coordinates), height, "")
    drawn = list(axes) if len(coordinates) > 2 else [0, 1, 2]
    fields = {"u": observations.values[:, 0]}
    return _vertices(columns[:, drawn], fitted, fields, tuple(names[axis] for axis in drawn))


def _vertices(
    positions: Array, fitted: Fitted, fields: dict[str, Array], axes: tuple[str, ...]
) -> Mesh:
    signed = fitted.misfit[:, 0] if fitted.misfit.shape[1] == 1 else fitted.misfit
    fields = {"misfit": np.linalg.norm(fitted.misfit, axis=1), "signed_misfit": signed, **fields}
    return finite_mesh(positions, np.arange(len(positions))[:, None], fields, axes)
