"""A place in a formula's tokens, and what can be seen from it."""

from collections.abc import Iterator
from contextlib import contextmanager

from stages.problem.formula.errors import FormulaError
from stages.problem.formula.limits import DEEPEST_NESTING
from stages.problem.formula.tokens import Token

CLOSING: dict[str | None, str] = {"(": ")", "[": "]", "{": "}"}
_EXCERPT = 24  # Characters of the formula that a message quotes.


class Cursor:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        self.text = text
        self.tokens = tokens
        self.index = 0
        self.closers: list[str] = []  # What ends each construct that the cursor is inside.

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self.index += 1
        return token

    def accept(self, *marks: str) -> str | None:
        return self.take().mark if self.peek().mark in marks else None

    def expect(self, mark: str) -> None:
        if self.accept(mark) is None:
            raise self.unexpected(repr(mark) if mark else "the end")

    @contextmanager
    def nested(self, closer: str | None = None) -> Iterator[None]:
        """One level deeper, up to and including the closing mark if there is one."""
        if len(self.closers) == DEEPEST_NESTING:
            raise FormulaError(f"it is nested more than {DEEPEST_NESTING} deep")
        self.closers.append(closer or "".join(self.closers[-1:]))
        yield
        self.closers.pop()
        if closer:
            self.expect(closer)

    def at_factor(self, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        if token.mark == "|":
            return self.closers[-1:] != ["|"]
        return token.mark in CLOSING or token.kind not in ("mark", "superscript")

    def at_differential(self, ahead: int = 0) -> bool:
        """Whether a differential comes next, or a bracket that holds one."""
        tokens = [self.peek(ahead), *self.bracketed(ahead)]
        return any(token.kind == "differential" for token in tokens)

    def touches_previous(self) -> bool:
        return self.tokens[self.index - 1].end == self.peek().start

    def bracketed(self, ahead: int = 0) -> list[Token]:
        """The tokens inside the bracket that opens there; none if no bracket does."""
        start, depth = self.index + ahead, 0
        for index in range(start, len(self.tokens)):
            mark = self.tokens[index].mark
            depth += (mark in CLOSING) - (mark in CLOSING.values())
            if depth <= 0:
                return self.tokens[start + 1 : index]
        return self.tokens[start + 1 :]

    def unexpected(self, wanted: str) -> FormulaError:
        token = self.peek()
        if token.mark == "":
            return FormulaError(f"it ends where {wanted} should follow")
        return self.error(token, f"expected {wanted} here")

    def error(self, token: Token, cause: str) -> FormulaError:
        rest = self.text[token.start :]
        excerpt = rest if len(rest) <= _EXCERPT else rest[:_EXCERPT] + "…"
        return FormulaError(f"at {excerpt!r}: {cause}")
