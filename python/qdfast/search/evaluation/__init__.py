"""Calls users' functions: in this process, on qdfast's own workers, or on any executor."""
