"""Metrics, calibration, the training loop and serialization."""
