"""Opens the state of the same name: paraview --state=THIS_FILE, or pvpython THIS_FILE."""

from pathlib import Path

from paraview.simple import LoadState, _DisableFirstRenderCameraReset

_DisableFirstRenderCameraReset()
script = Path(__file__).resolve()
LoadState(
    str(script.with_suffix(".pvsm")),
    data_directory=str((script.parent / 'vtk').resolve()),
    restrict_to_data_directory=True,
)
