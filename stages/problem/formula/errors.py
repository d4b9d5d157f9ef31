"""The one error that reading a formula can raise."""


class FormulaError(ValueError):
    """A formula that is malformed, ambiguous, not real or beyond a limit."""
