"""The Ricci tensor and the verdicts of ten metrics, by EinsteinPy and by Metriscope.

Each side starts from the same matrix and an empty SymPy cache, and returns the Ricci tensor with
(flat, Ricci-flat, Einstein). Metriscope also works out its other tensors, as a run does.
"""

import sympy
from sympy.core.cache import clear_cache

from stages.geometry.curvature import curvature
from stages.geometry.derivatives import derivative
from stages.geometry.verdicts import verdicts
from stages.problem.formula.names import declare, declare_function
from stages.problem.formula.reader import read_line_element
from stages.problem.geodesics import Metric

Answer = tuple[sympy.Matrix, tuple[bool | None, ...]]

_SPHERE = "r² (dθ² + sin²θ dφ²)"
_SIGMA, _DELTA = "(r² + a² cos²θ)", "(r² - 2M r + a²)"

LINE_ELEMENTS = {
    "cylindrical": ("x y z", "dx² + x² dy² + dz²"),
    "Poincaré disk": ("r θ", "(dr² + r² dθ²)/(1 - r²)²"),
    "3-sphere": ("r θ φ", "dr² + sin²r (dθ² + sin²θ dφ²)"),
    "Nil": ("x y z", "dx² + dy² + (dz - x dy)²"),
    "Sol": ("x y z", "e^(2z) dx² + e^(-2z) dy² + dz²"),
    "FLRW": ("t r θ φ", f"-dt² + b(t)² (dr²/(1 - k r²) + {_SPHERE})"),
    "Gödel": ("t x y z", "(-(dt + e^x dy)² + dx² + e^(2x) dy²/2 + dz²)/(2k²)"),
    "Schwarzschild": ("t r θ φ", f"-(1 - 2M/r) dt² + dr²/(1 - 2M/r) + {_SPHERE}"),
    "Reissner–Nordström": (
        "t r θ φ",
        f"-(1 - 2M/r + Q²/r²) dt² + dr²/(1 - 2M/r + Q²/r²) + {_SPHERE}",
    ),
    "Kerr": (
        "t r θ φ",
        f"-(1 - 2M r/{_SIGMA}) dt² - 4M r a sin(θ)²/{_SIGMA} dt dφ + {_SIGMA}/{_DELTA} dr²"
        f" + {_SIGMA} dθ² + (r² + a² + 2M r a² sin(θ)²/{_SIGMA}) sin²θ dφ²",
    ),
}


def metric_named(name: str) -> Metric:
    chart, text = LINE_ELEMENTS[name]
    names = {symbol: declare(symbol) for symbol in f"{chart} t M a Q k".split()}
    names["b"] = declare_function("b(t)", names)
    coordinates = tuple(names[symbol] for symbol in chart.split())
    matrix = read_line_element(text, coordinates, names)
    return Metric(coordinates, matrix, (), (None,) * len(coordinates))


def by_metriscope(metric: Metric) -> Answer:
    clear_cache()
    derivative.cache_clear()
    found = verdicts(metric)
    return sympy.Matrix(curvature(metric).ricci), (found.flat, found.ricci_flat, found.einstein)


def by_einsteinpy(metric: Metric) -> Answer:
    """EinsteinPy simplifies each tensor as it builds it. Kerr takes it minutes."""
    from einsteinpy.symbolic import MetricTensor, RicciScalar, RicciTensor, RiemannCurvatureTensor

    clear_cache()
    riemann = RiemannCurvatureTensor.from_metric(
        MetricTensor(metric.matrix.tolist(), metric.coordinates)
    )
    ricci = RicciTensor.from_riemann(riemann)
    matrix = sympy.Matrix(ricci.tensor().tolist())
    flat = all(component == 0 for component in sympy.flatten(riemann.tensor()))
    ricci_flat = einstein = all(component == 0 for component in matrix)
    if not ricci_flat:
        constant = RicciScalar.from_riccitensor(ricci).expr / metric.dimension
        einstein = not constant.has(*metric.coordinates) and all(
            sympy.simplify(component) == 0 for component in matrix - constant * metric.matrix
        )
    return matrix, (flat, ricci_flat, einstein)
