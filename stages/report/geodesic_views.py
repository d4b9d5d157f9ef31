"""The views of geodesics and geodesic spheres."""

from collections.abc import Iterator

from stages.mesh.results import Outline
from stages.report.colours import PALE
from stages.report.layers import Drawn, Outlines, coloured, first_varying, layer, single
from stages.report.results import View

CURVE_WIDTH = 5.0
VEIL_OPACITY = 0.25
DEVIATIONS = {
    "signed_deviation": (
        "Signed deviation",
        "‖x − p‖ − R in the chart: red where a ray ends outside the Euclidean sphere, blue inside.",
    ),
    "displacement": (
        "Displacement",
        "The distance in the chart from each ray's end to where a straight ray would end.",
    ),
}


def geodesic_views(meshes: Outlines) -> Iterator[View]:
    yield from _on_manifold(meshes)
    yield from _sphere_fields(meshes)
    yield from _curves(meshes)
    yield from _interior(meshes)


def _on_manifold(meshes: Outlines) -> Iterator[View]:
    manifold = meshes.get("manifold")
    if manifold is None or "scalar_curvature" not in manifold.ranges:
        return
    widths = {"spikes": 1.0, "rays": 1.5, "sphere": 4.0, "geodesic": 4.0, "conjugate_locus": 3.0}
    curves: list[Drawn] = [
        (meshes[name], [layer(name.replace("_", " ").capitalize(), meshes[name], width=width)])
        for name, width in widths.items()
        if name in meshes
    ]
    caption = "The manifold in the colours of its scalar curvature, with the curves found on it."
    drawn = [coloured("Manifold", manifold, "scalar_curvature"), *curves]
    yield single("manifold", "The manifold", caption, drawn)


def _sphere_fields(meshes: Outlines) -> Iterator[View]:
    for field, (title, caption) in DEVIATIONS.items():
        name = field.replace("_", "-")
        for mesh, suffix, sphere in (
            ("sphere", "", "geodesic sphere"),
            ("reference_sphere", "-on-reference", "reference sphere"),
        ):
            if mesh in meshes and field in meshes[mesh].ranges:
                drawn = [_front(sphere.capitalize(), meshes[mesh], field)]
                yield single(name + suffix, f"{title} on the {sphere}", caption, drawn)
    if "sphere" in meshes and "area_density" in meshes["sphere"].ranges:
        caption = (
            "The sphere's area element over that of flat space, in any chart: below 1 where rays "
            "are focused, above 1 where they spread."
        )
        drawn = [_front("Geodesic sphere", meshes["sphere"], "area_density")]
        yield single("area-density", "Area density", caption, drawn)


def _curves(meshes: Outlines) -> Iterator[View]:
    backdrop = _veil(meshes, "manifold", "Manifold", opacity=1.0)
    if rays := meshes.get("rays"):
        drawn = [coloured("Rays", rays, first_varying(rays, "s", "tau") or "tau"), *backdrop]
        yield single("rays", "The fan of rays", "A geodesic for each value of s.", drawn)
    if spikes := meshes.get("spikes"):
        drawn = [coloured("Spikes", spikes, "tau"), *_veil(meshes, "sphere", "Geodesic sphere")]
        caption = "The geodesics from the centre, each followed for the sphere's radius."
        yield single("spikes", "The spike diagram", caption, [*drawn, *backdrop])
    if geodesic := meshes.get("geodesic"):
        checked = "pinn_error" in geodesic.ranges
        curve = coloured(
            "Geodesic", geodesic, "pinn_error" if checked else "tau", width=CURVE_WIDTH
        )
        shows = "the best PINN's distance from it" if checked else "its parameter"
        caption = f"The geodesic, coloured by {shows}."
        yield single("geodesic", "The geodesic", caption, [curve, *backdrop])
    if locus := meshes.get("conjugate_locus"):
        field = first_varying(locus, "conjugate_radius", "tau", *locus.ranges)
        caption = "The first point on each ray from the centre at which neighbouring rays meet it."
        if field:
            drawn = [
                _front("Conjugate locus", locus, field),
                *_veil(meshes, "manifold", "Manifold"),
            ]
            yield single("conjugate-locus", "The conjugate locus", caption, drawn)


def _interior(meshes: Outlines) -> Iterator[View]:
    growth = meshes.get("growth")
    if growth and (field := first_varying(growth, "area_density", "signed_deviation", "tau")):
        drawn = [_front("Growing sphere", growth, field), *_veil(meshes, "manifold", "Manifold", 1)]
        caption = "The sphere as its radius grows: press play in ParaView."
        yield single("growth", "The growing sphere", caption, drawn)
    for name, title in (("ball", "The geodesic ball"), ("slices", "Slices of the geodesic ball")):
        ball = meshes.get(name)
        if ball and (field := first_varying(ball, "distance", "scalar_curvature")):
            caption = "The inside of the sphere, coloured by the distance from its centre."
            yield single(name, title, caption, [coloured("Ball", ball, field)])


def _front(name: str, outline: Outline, field: str) -> Drawn:
    """In two dimensions a front is a curve, which needs some width to show a colour."""
    return coloured(
        name, outline, field, **({"width": CURVE_WIDTH} if outline.shape == "line" else {})
    )


def _veil(meshes: Outlines, mesh: str, name: str, opacity: float = VEIL_OPACITY) -> list[Drawn]:
    """A pale mesh that gives the subject its setting, if the study has that mesh."""
    if mesh not in meshes:
        return []
    return [(meshes[mesh], [layer(name, meshes[mesh], colour=PALE, opacity=opacity)])]
