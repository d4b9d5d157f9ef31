"""Where meshes lie in a study's results.

ParaView finds the files of a moved state by their names alone, so no two share one.
"""

from stages.mesh.results import Mesh, Volume


def mesh_path(stem: str, mesh: Mesh | Volume) -> str:
    return f"vtk/{stem}.{'vti' if isinstance(mesh, Volume) else 'vtu'}"


def frame_path(stem: str, index: int, mesh: Mesh | Volume) -> str:
    return mesh_path(f"{stem}/{stem}_{index:03d}", mesh)


def series_path(stem: str) -> str:
    return f"vtk/{stem}.pvd"
