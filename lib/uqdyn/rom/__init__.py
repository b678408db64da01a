"""Reduced-order models of fields."""
