"""What we add to the papers' models. Nothing here is in either paper.

- `staged_recipes`: our training recipes for UP-dROM.
- `staged_loss`, `window_sampler`: their loss and their batches.
- `staged_updrom`: their training stages, and the model that they train.
- `time_warp`: an error model for a deterministic rollout.
- `calibrated_updrom`: UP-dROM with calibrated intervals, for `fit_rom(model="updrom")`.
- `hybrid_sampler`: the hybrid Transformer on any table, for `fit_forecaster(model="hybrid")`.
- `hybrid_candidates`: its entries in the forecaster's model selection.
"""
