"""Faster forms of the network's training pass on a CPU, with the same values and gradients.

They add nothing to the model, and a reader can skip them.

    folding      products of the Transformer's weights that are constant over a rollout
    kernels      one step on those products, and its gradient, compiled by numba
    rollout      those steps as one operation of autograd
    sparse_mlp   the VAE's perceptrons, without the units that are inactive in a batch
"""
