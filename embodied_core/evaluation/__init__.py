"""Labelled files, metrics and calibration."""
