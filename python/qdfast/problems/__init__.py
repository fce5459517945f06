"""Benchmark problems, and the papers' arm and shapes."""

from qdfast.problems import arm as arm
from qdfast.problems import shapes as shapes
from qdfast.problems.benchmarks import Rastrigin, Sphere

__all__ = ["Rastrigin", "Sphere"]
