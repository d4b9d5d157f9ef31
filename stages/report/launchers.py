"""The script beside each state, which finds the data wherever the folder has moved."""

# Lists a study's views with their captions, the main one first.
CONTENTS = "views.json"

SCRIPT = '''\
"""Opens the state of the same name: paraview --state=THIS_FILE, or pvpython THIS_FILE."""

from pathlib import Path

from paraview.simple import LoadState, _DisableFirstRenderCameraReset

_DisableFirstRenderCameraReset()
script = Path(__file__).resolve()
LoadState(
    str(script.with_suffix(".pvsm")),
    data_directory=str((script.parent / {data}).resolve()),
    restrict_to_data_directory=True,
)
'''


def launcher(data: str) -> bytes:
    """`data` is the path from the script's folder to the VTK files."""
    return SCRIPT.format(data=ascii(data)).encode()
