"""Queries over a run, and its report."""
