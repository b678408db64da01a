"""The hybrid physics-informed Transformer, its baselines and its ablations.

This package implements "A Hybrid Physics-Informed Deep Learning Framework for Robust Multivariate
System Modelling Under Uncertainty" (2026, article PD2601202005). The published text lacks its
formulas, so each equation here is an interpretation of the prose around that equation's number.

In reading order:

    section    equations  file                  content
    3.1, 3.2   1-3        windows.py            chronological splits and sliding windows
    3.4, 3.9   8-10       encoders.py           the Transformer encoder, and the LSTM baseline's
    3.5, 3.7   18         spline_head.py        mean and log variance as functions of the lead
    3.3        3          network.py            encoder and head together
    3.1, 3.5   4, 5, 11   physics_operator.py   the operator f and the residual dx/dτ − f(x)
    -          -          identification.py     f from the training data; the paper gives no f
    -          -          sparse_regression.py  the solver that identification.py uses
    3.5-3.8    6, 12, 19  loss.py               the three loss terms, and their sum (equation 20)
    3.6        13-17      adaptive_weight.py    the physics weight λ, from gradient norms
    3.9, 4.4   -          config.py             sizes, hyperparameters, baselines and ablations
    3.11       -          training.py           training and prediction
    3.10       21         perturbations.py      the five robustness tests

Notation: x is the z-scored state, x̂ and σ² are its predicted mean and variance, and τ is the lead
in time steps. `uqdyn.experiments.hybrid` runs the paper's experiments (section 4).
"""
