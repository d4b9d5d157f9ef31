"""What a run tells whoever is watching."""

import logging

from pipeline.running.outcomes import Outcome, StudyOutcome


class Listener:
    """Logs a delay and ignores the rest. The command's displays override what they show."""

    def waiting(self, study: str) -> None:
        """Another run holds the study's folder."""

    def delayed(self, reason: str) -> None:
        """Jobs are due, but something outside the run holds them up."""
        logging.getLogger("pipeline").warning(reason)

    def planned(self, study: str, jobs: int) -> None:
        """The study has passed its checks."""

    def settled(self, study: str, job: str, outcome: Outcome) -> None:
        """A job has been taken from the cache, run, or left."""

    def finished(self, outcome: StudyOutcome) -> None:
        """The study's results are published, or it has been refused."""
