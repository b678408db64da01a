"""The result store, the notebook runner, the claims, and each paper's jobs."""
