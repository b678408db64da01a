"""Forecasters of tables."""
