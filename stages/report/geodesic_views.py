"""The views of geodesics and geodesic spheres."""

from collections.abc import Iterator

from stages.mesh.results import Outline
from stages.report.colours import PALE
from stages.report.layers import Drawn, Outlines, coloured, first_varying, layer, single
from stages.report.results import View

# The curves drawn on a 2D manifold and their widths, the most telling first.
CURVES = {"conjugate_locus": 3.0, "geodesic": 4.0, "sphere": 4.0, "rays": 1.0}
SPHERE_OPACITY, MANIFOLD_OPACITY = 0.2, 0.45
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
    for views in (_manifold, _sphere_fields, _curves, _interior):
        yield from views(meshes)


def _manifold(meshes: Outlines) -> Iterator[View]:
    manifold = meshes.get("manifold")
    if manifold and "scalar_curvature" in manifold.ranges:
        curves: list[Drawn] = [
            (meshes[name], [layer(name.replace("_", " ").capitalize(), meshes[name], width=width)])
            for name, width in CURVES.items()
            if name in meshes
        ]
        caption = "The manifold in the colours of its curvature, with the curves found on it."
        drawn = [coloured("Manifold", manifold, "scalar_curvature"), *curves]
        subject = curves[0][0] if curves else None
        yield single("manifold", "The manifold", caption, drawn, subject=subject)


def _sphere_fields(meshes: Outlines) -> Iterator[View]:
    sphere, reference = meshes.get("sphere"), meshes.get("reference_sphere")
    for field, (title, caption) in DEVIATIONS.items():
        name = field.replace("_", "-")
        if sphere and field in sphere.ranges:
            drawn = _in_setting("Geodesic sphere", sphere, field, meshes)
            yield single(name, f"{title} on the geodesic sphere", caption, drawn)
        if reference and field in reference.ranges:
            drawn = _in_setting("Reference sphere", reference, field, meshes)
            yield single(f"{name}-on-reference", f"{title} on the reference sphere", caption, drawn)
    if sphere and "area_density" in sphere.ranges:
        caption = (
            "The sphere's area element over that of flat space, in any chart: below 1 where rays "
            "are focused, above 1 where they spread."
        )
        drawn = _in_setting("Geodesic sphere", sphere, "area_density", meshes)
        yield single("area-density", "Area density", caption, drawn)


def _curves(meshes: Outlines) -> Iterator[View]:
    if (rays := meshes.get("rays")) and (field := first_varying(rays, "s", "tau")):
        drawn = _in_setting("Rays", rays, field, meshes)
        yield single("rays", "The fan of rays", "A geodesic for each value of s.", drawn)
    if spikes := meshes.get("spikes"):
        drawn = _in_setting("Spikes", spikes, "tau", meshes)
        drawn += _veil("Geodesic sphere", meshes.get("sphere"), SPHERE_OPACITY)
        caption = "The geodesics from the centre, each followed for the sphere's radius."
        yield single("spikes", "The spike diagram", caption, drawn)
    if geodesic := meshes.get("geodesic"):
        checked = "pinn_error" in geodesic.ranges
        drawn = _in_setting("Geodesic", geodesic, "pinn_error" if checked else "tau", meshes)
        shows = "the best PINN's distance from it" if checked else "its parameter"
        yield single("geodesic", "The geodesic", f"The geodesic, coloured by {shows}.", drawn)
    if locus := meshes.get("conjugate_locus"):
        drawn = _in_setting("Conjugate locus", locus, "conjugate_radius", meshes)
        caption = "The first point on each ray from the centre at which neighbouring rays meet it."
        yield single("conjugate-locus", "The conjugate locus", caption, drawn)


def _interior(meshes: Outlines) -> Iterator[View]:
    growth = meshes.get("growth")
    if growth and (field := first_varying(growth, "area_density", "displacement")):
        drawn = _in_setting("Growing sphere", growth, field, meshes)
        caption = "The sphere as its radius grows: press play in ParaView."
        yield single("growth", "The growing sphere", caption, drawn)
    for name, title in (("ball", "The geodesic ball"), ("slices", "A slice of the geodesic ball")):
        ball = meshes.get(name)
        if ball and "distance" in ball.ranges:
            caption = "The inside of the sphere, coloured by the distance from its centre."
            yield single(name, title, caption, [coloured("Ball", ball, "distance")])


def _in_setting(name: str, outline: Outline, field: str, meshes: Outlines) -> list[Drawn]:
    """A coloured mesh on the manifold, if the study draws that."""
    manifold = _veil("Manifold", meshes.get("manifold"), MANIFOLD_OPACITY)
    return [coloured(name, outline, field), *manifold]


def _veil(name: str, outline: Outline | None, opacity: float) -> list[Drawn]:
    """A pale mesh that hides nothing."""
    return [(outline, [layer(name, outline, colour=PALE, opacity=opacity)])] if outline else []
