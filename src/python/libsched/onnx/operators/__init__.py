"""The formula of each operator, by family. Importing a family adds it to OPERATORS."""

from . import (  # noqa: F401
    elementwise,
    indexing,
    layout,
    normalization,
    products,
    quantized,
    recurrent,
    reductions,
    resize,
    sources,
    windows,
)
from .table import OPERATORS

__all__ = ["OPERATORS"]
