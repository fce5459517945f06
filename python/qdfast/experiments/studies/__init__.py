"""The experiments of both papers, as lists of independent runs."""

from qdfast.experiments.studies.conductor import STUDIES, conduct, read_results

__all__ = ["STUDIES", "conduct", "read_results"]
