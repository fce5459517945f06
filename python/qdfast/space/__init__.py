"""Where solutions lie, the forms that they take, and samples of them."""

from qdfast.space.box import Limits, Space
from qdfast.space.forms import Variables, Vectors
from qdfast.space.objects import Codec, Objects
from qdfast.space.sampling import sobol
from qdfast.space.variables import Choice, Integer, Real

__all__ = [
    "Choice",
    "Codec",
    "Integer",
    "Limits",
    "Objects",
    "Real",
    "Space",
    "Variables",
    "Vectors",
    "sobol",
]
