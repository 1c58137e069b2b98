"""The method. Nothing in this package imports Ray."""

__version__ = "0.1.0"
