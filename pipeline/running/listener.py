"""What a run tells whoever is watching."""

from pipeline.running.outcomes import Outcome, StudyOutcome


class Listener:
    """Ignores everything. The command's displays override what they show."""

    def waiting(self, study: str) -> None:
        """Another run holds the study's folder."""

    def planned(self, study: str, jobs: int) -> None:
        """The study has passed its checks."""

    def settled(self, study: str, job: str, outcome: Outcome) -> None:
        """A job has been taken from the cache, run, or left."""

    def finished(self, outcome: StudyOutcome) -> None:
        """The study's results are published, or it has been refused."""
