"""The experiments of the hybrid Transformer paper (its section 4), for notebooks 10 to 15."""
