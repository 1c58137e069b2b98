"""The method. Nothing in this package imports Ray."""
