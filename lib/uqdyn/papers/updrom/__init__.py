"""UP-dROM: a VAE and a latent Transformer, with an uncertainty from a second pass through the VAE.

Zighed, Thome, Gallinari and Sayadi, "UP-dROM: Uncertainty-Aware and Parametrised dynamic
Reduced-Order Model", arXiv 2503.23236. In reading order:

    config        sizes and training schedule                        Tables 3–5
    vae           encoder ℰ, decoder 𝒟 and the KL divergence         §2.1, §4
    transformer   the latent dynamics, with cross-attention on ξ     §2.2, §3
    network       the two together
    batches       the random windows of one training step            §2.3
    loss          equation 3                                         §2.3
    training      the optimisation                                   §2.3
    dynamics      a trained network as a map from history to forecast
    second_pass   the uncertainty ν                                  §4
    rom           a trained network as a model of fields
    model         `UPdROM`: the fit, and adaptive retraining         §5

`fast` holds faster forms of the training pass on a CPU, which a reader can skip.

Notation: φ is a snapshot and `states` its POD coefficients, z a latent vector, ξ the scaled
parameters, q the lookback and h the horizon. docs/differences.md lists where this implementation
departs from the paper. Our staged training and calibrated intervals are in `papers.extensions`.
"""
