"""The two papers' models."""
