"""How each network's losses fell."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from stages.pinn.results import History
from stages.report.charts import chart, logarithmic, png, whole_numbers

TERMS = {"boundary": "Boundary loss", "pde": "PDE loss", "data": "Data loss"}
FIGURES = {
    "losses": {"train": "Training loss", "test": "Test loss"},
    "loss-terms": TERMS,
}
# A longer legend wouldn't fit, and its colours would repeat.
NAMED_SEEDS = 10


class Trained(Protocol):
    @property
    def seed(self) -> int: ...

    @property
    def history(self) -> History: ...


def loss_figures(networks: Sequence[Trained | None]) -> dict[str, bytes]:
    trained = [network for network in networks if network is not None]
    files = {}
    for name, terms in FIGURES.items():
        # A term that the ansatz meets exactly is zero throughout, and has nothing to show.
        shown = {term: title for term, title in terms.items() if (_all(trained, term) > 0).any()}
        if shown:
            files[f"figures/{name}.png"] = _figure(trained, shown)
    return files


def _figure(networks: Sequence[Trained], terms: dict[str, str]) -> bytes:
    figure, plots = chart(list(terms.values()), "step")
    for plot, term in zip(plots, terms):
        for index, network in enumerate(networks):
            label = str(network.seed) if index < NAMED_SEEDS else None
            steps, losses = network.history.steps, getattr(network.history, term)
            plot.plot(steps, losses, label=label, linewidth=1.2, marker="." * (len(steps) < 30))
        logarithmic(plot, _all(networks, term))
        whole_numbers(plot)
    return png(figure, "seed")


def _all(networks: Sequence[Trained], term: str) -> np.ndarray:
    return np.concatenate([[], *(getattr(network.history, term) for network in networks)])
