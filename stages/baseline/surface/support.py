"""Which problems the baseline takes. Light enough for the driver to import."""

from stages.problem.domains import Box, Domain

# A tensor grid of n cells an axis has nᵈ unknowns: beyond these, no useful n fits in memory.
LARGEST_BOX_DIMENSION = 4
LARGEST_BALL_DIMENSION = 3


def is_supported(domain: Domain) -> bool:
    largest = LARGEST_BOX_DIMENSION if isinstance(domain, Box) else LARGEST_BALL_DIMENSION
    return domain.dimension <= largest
