"""A few trials of each family. `python -m tests.properties` runs many more."""

import pytest

from tests.properties import families, run_trial

TRIALS = 8


@pytest.mark.slow
@pytest.mark.parametrize("family", families())
def test_ok_means_right(family, tmp_path):
    trials = [run_trial(family, seed, tmp_path / str(seed)) for seed in range(TRIALS)]
    assert [(trial.study, trial.wrong) for trial in trials if trial.wrong] == []
    assert sum(trial.status == "ok" for trial in trials) >= 0.75 * TRIALS
