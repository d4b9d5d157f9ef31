"""Small meshes in closed form, shaped like those that each kind of study makes."""

import numpy as np

from pipeline.layout import Folders
from stages.mesh.files import collection_file, frame_files, mesh_files
from stages.mesh.outlines import mesh_outline, series_outline
from stages.mesh.results import Frame, Mesh, Part, Volume
from stages.report.states import state_files
from stages.report.views import choose_views

AXES = ("x", "y", "z")
# On Linux, these leave VTK no X server, no EGL and no software renderer.
NO_OPENGL = {"DISPLAY": "", "__EGL_VENDOR_LIBRARY_FILENAMES": "none", "GALLIUM_DRIVER": "none"}


def sheet(points, fields, axes=AXES, parts=()):
    """Quads on grids of points (..., m, n, 3)."""
    index = np.arange(points[..., 0].size).reshape(points.shape[:-1])
    corners = index[..., :-1, :-1], index[..., 1:, :-1], index[..., 1:, 1:], index[..., :-1, 1:]
    cells = np.stack(corners, axis=-1).reshape(-1, 4)
    return Mesh(points.reshape(-1, 3), "quad", cells, flat(fields, points), axes, parts)


def curves(points, fields, axes=AXES, parts=()):
    """Lines through rows of points (..., k, 3)."""
    index = np.arange(points[..., 0].size).reshape(points.shape[:-1])
    cells = np.stack([index[..., :-1], index[..., 1:]], axis=-1).reshape(-1, 2)
    return Mesh(points.reshape(-1, 3), "line", cells, flat(fields, points), axes, parts)


def flat(fields, points):
    return {k: np.broadcast_to(v, points.shape[:-1]).ravel() * 1.0 for k, v in fields.items()}


def rim(points):
    return np.stack(
        [points[..., 0, :, :], points[..., -1, :, :], points[..., 0, :], points[..., -1, :]],
        axis=-3,
    )


def polar_ray(d, tau):
    """Straight lines from (2, 2, 2) in cylindrical coordinates."""
    a, b = 2 + tau * d[..., 0], tau * d[..., 1]
    return np.stack([np.hypot(a, b), 2 + np.arctan2(b, a), 2 + tau * d[..., 2]], axis=-1)


def sphere_meshes():
    theta, phi = np.meshgrid(np.linspace(0, np.pi, 16), np.linspace(0, 2 * np.pi, 31))
    d = np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], -1)
    noise = 1e-15 * np.random.default_rng(0).normal(size=theta.shape)

    def front(radius):
        ends = polar_ray(d, radius)
        fields = {
            "displacement": np.linalg.norm(ends - 2 - radius * d, axis=-1),
            "signed_deviation": np.linalg.norm(ends - 2, axis=-1) - radius,
            "area_density": 1 + noise,
        }
        return ends, fields

    tau = np.linspace(0, 1, 9)
    path = np.linspace(0, 2, 41)
    return {
        "sphere": sheet(*front(1.0)),
        "reference_sphere": sheet(2 + d, front(1.0)[1]),
        "spikes": curves(polar_ray(d[:, :, None], tau), {"tau": tau, "status": 0}),
        "geodesic": curves(
            polar_ray(np.array([0.5, 1, 0.5]), path), {"tau": path, "pinn_error": 1e-9 * path**2}
        ),
        "growth": [Frame("radius", r, sheet(*front(r))) for r in (0.25, 0.5, 0.75, 1.0)],
    }


def plane_meshes():
    u, v = np.meshgrid(np.linspace(0, 2 * np.pi, 41), np.linspace(0, 2 * np.pi, 21))

    def torus(u, v):
        return np.stack([(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)], -1)

    s, tau = np.linspace(-1, 1, 9)[:, None], np.linspace(0, 1.5, 30)
    loop = np.linspace(0, 2 * np.pi, 40)
    circle = torus(-1 + 0.3 * np.cos(loop), 0.8 + 0.6 * np.sin(loop))
    seen = torus(-1 + tau[::4], 0.8 + 0 * tau[::4])
    return {
        "manifold": sheet(torus(u, v), {"scalar_curvature": 2 * np.cos(v) / (2 + np.cos(v))}),
        "rays": curves(torus(-1 + tau + 0 * s, 0.8 + s * tau), {"s": s, "tau": tau, "status": 0}),
        "conjugate_locus": curves(circle, {"conjugate_radius": 3 + np.sin(2 * loop)}),
        "observations": Mesh(seen, "vertex", np.arange(8)[:, None], {"misfit": tau[::4]}, AXES),
    }


def graph_meshes(axes=("x", "y", "u"), height=1.0):
    x, y = np.meshgrid(*2 * [np.linspace(-1.5, 1.5, 41)])
    u = height * np.log(np.cos(y) / np.cos(x))
    g = u + height * np.cos(x * np.pi / 3) * np.cos(y * np.pi / 3)
    points = np.stack([x, y, u], axis=-1)
    return {
        "surface": sheet(points, {"u": u, "pinn_error": 1e-7 * np.abs(np.sin(3 * x * y))}, axes),
        "extension": sheet(np.stack([x, y, g], axis=-1), {"g": g}, axes),
        "wire": curves(rim(points), {}, axes),
    }


def slice_meshes(label="w", count=16):
    x, y, z = np.meshgrid(*3 * [np.linspace(0, 1, count)], indexing="ij")

    def volume(w):
        u = np.sin(4 * np.sqrt((x - 0.5) ** 2 + (y - 0.5) ** 2 + (z - 0.5) ** 2 + (w - 0.5) ** 2))
        fields = {"u": u, "pinn_error": 1e-3 * u**2 * x}
        return Volume(np.zeros(3), np.full(3, 1 / (count - 1)), u.shape, fields, AXES)

    parts = tuple(Part(f"x = {k}, w = 0", ("y", "z", "u"), (1.5 * k, 0.0, 0.0)) for k in (0, 1))
    part = np.arange(2)[:, None, None]

    def graphs(bulge):
        u = 3 * (y[0] - z[0] * part) ** 2 + bulge * np.sin(np.pi * y[0]) * np.sin(np.pi * z[0])
        return np.stack(np.broadcast_arrays(y[0] + 1.5 * part, z[0], u), axis=-1)

    return {
        "slices": [Frame(label, w, volume(w)) for w in (0.0, 0.25, 0.5, 0.75, 1.0)],
        "faces": sheet(graphs(0), {"u": graphs(0)[..., 2], "part": part}, parts=parts),
        "extension": sheet(graphs(1), {"g": graphs(1)[..., 2], "part": part}, parts=parts),
        "wire": curves(rim(graphs(0)), {"part": part}, parts=parts),
    }


def published(meshes):
    """The outlines and the files that the mesh stage makes of these meshes."""
    outlines, files = {}, {}
    for name, mesh in meshes.items():
        if isinstance(mesh, list):
            outlines[name] = series_outline(name, mesh)
            files |= frame_files(name, mesh) | collection_file(outlines[name])
        else:
            outlines[name] = mesh_outline(name, mesh)
            files |= mesh_files(name, mesh, legacy=False)
    return outlines, files


def write_study(out, meshes):
    """The VTK files and states of a study named "sample"."""
    folders = Folders.of(out, "sample")
    outlines, files = published(meshes)
    states = state_files(choose_views(outlines), str(folders.results), "../../data/results/sample")
    for root, contents in ((folders.results, files), (folders.states, states)):
        for name, content in contents.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
    return folders
