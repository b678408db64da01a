"""The test cases and baselines on which uqdyn's default models are scored."""
