"""The two papers' claims and tables. Every number in this file is quoted from them."""

from typing import NamedTuple

import pandas as pd


class Claim(NamedTuple):
    """A paraphrased claim, with its section and the value or figure that the paper gives.

    `kind` is "method" for a claim about the paper's model, and otherwise "set-up", "arithmetic" or
    "construction". Only the first kind counts in headlines.
    """

    section: str
    claim: str
    paper_value: str
    kind: str = "method"


UPDROM_CLAIMS = {
    "U1": Claim("3", "Shedding starts near Re 60 at aspect ratio 1.35", "60", "set-up"),
    "U2": Claim("3", "At Re 50, aspect ratio 0.75 sheds and 1.5 doesn't", "Fig. 6", "set-up"),
    "U3": Claim("2.4", "One model follows the transient and the cycle", "Fig. 2"),
    "U4": Claim("4.4", "The two-run model is accurate at its training points", "0.28 %, 0.42 %"),
    "U5": Claim("4.4", "The two-run model holds up elsewhere", "2.49 % up to Re 120; worst 9.09 %"),
    "U6": Claim("3", "It finds the steady regime that it never saw", "Fig. 5"),
    "U7": Claim("4.4", "The eight-run model is accurate at all ten Re", "worst 0.18 %"),
    "U8": Claim("4.4", "The printed 'CRPS' is of order 1e-4", "0.3e-5 to 24.5e-5"),
    "U9": Claim("4.1", "ν peaks in the transient and is lowest upstream", "Figs. 9, 11"),
    "U10": Claim("4.2", "ν is highest at the signal's peaks and doesn't accumulate", "Fig. 10"),
    "U11": Claim("4.2", "The truth lies almost entirely within the interval", "Fig. 10"),
    "U12": Claim(
        "4.3",
        "ν is low near training points, high near the bifurcation, and mirrors the error",
        "Figs. 7, 12",
    ),
    "U13": Claim("5", "ν correlates with the error in every round", "0.87, then above 0.7"),
    "U14": Claim("5", "Five rounds of sampling converge, starting at Re 50", "Fig. 13"),
    "U15": Claim("7.1", "It carries over to Kuramoto–Sivashinsky", "Fig. 14"),
    "U16": Claim("4", "ν adds no cost to forecasting", "§4, §6", "construction"),
    "U17": Claim("3", "It interpolates over two parameters and tells the regimes apart", "Fig. 7"),
    "U18": Claim("5", "Retraining is short and doesn't forget", "§5"),
}
HYBRID_CLAIMS = {
    "H1": Claim("3.2", "The number of windows", "497,303", "arithmetic"),
    "H2": Claim("4.1", "Its accuracy", "RMSE 0.118, MAE 0.087"),
    "H3": Claim("4.1", "It has the lowest RMSE and MAE", "others 0.139, 0.147, 0.154, 0.182"),
    "H4": Claim("4.1", "It has the lowest NLL", "0.498"),
    "H5": Claim("4.1", "Its effects are large", "d from 0.89 to 3.62"),
    "H6": Claim("4.2", "It is the best calibrated", "coverage 94.1 %, ECE 0.024"),
    "H7": Claim("4.2", "It is sharper than the ensemble", "0.150 against 0.210"),
    "H8": Claim("4.3", "It is the most robust", "S 1.21"),
    "H9": Claim("4.4", "Adaptive λ helps", "RMSE 0.134 without"),
    "H10": Claim("4.4", "The variance head helps", "NLL 0.641 without"),
    "H11": Claim("4.4", "Physics gives robustness", "S 1.46 without"),
    "H12": Claim("4.5", "It converges more smoothly than the PINN", "Fig. 5"),
    "H13": Claim("5", "Drift inflates the ensemble's variance", "§5"),
    "H14": Claim("4.5", "Its cost is modest", "32 min, against 26 and 120"),
    "H15": Claim("4", "The paper's tables agree with one another", "Tables 3–5", "arithmetic"),
}
PAPERS = {"updrom": UPDROM_CLAIMS, "hybrid": HYBRID_CLAIMS}

# The hybrid paper's Tables 3, 4, 5 and 7. "sd" is the RMSE's standard deviation over seeds, "low"
# and "high" bound its 95 % confidence interval, and "d" is Cohen's d against the hybrid model.
HYBRID_RESULTS = pd.DataFrame(
    {
        "rmse": [0.182, 0.154, 0.147, 0.139, 0.118],
        "mae": [0.136, 0.109, 0.102, 0.095, 0.087],
        "nll": [0.842, 0.671, 0.713, 0.612, 0.498],
        "sd": [0.020, 0.030, 0.025, 0.030, 0.015],
        "low": [0.157, 0.117, 0.116, 0.102, 0.099],
        "high": [0.207, 0.191, 0.178, 0.176, 0.137],
        "d": [3.62, 1.52, 1.41, 0.89, None],
        "coverage": [86.7, 84.9, 88.5, 92.8, 94.1],
        "sharpness": [0.228, 0.142, 0.176, 0.210, 0.150],
        "ece": [0.083, 0.091, 0.066, 0.041, 0.024],
        "noisy_rmse": [0.241, 0.233, 0.212, 0.193, 0.142],
        "stability": [1.63, 1.58, 1.44, 1.39, 1.21],
        "million_weights": [2.1, 3.8, 2.5, 19.0, 4.2],
        "minutes": [18.0, 26.0, 31.0, 120.0, 32.0],
        "gigabytes": [1.2, 1.8, 1.5, 4.6, 2.1],
    },
    pd.Index(["LSTM", "Transformer", "PINN", "ensemble", "hybrid"], name="model"),
)
# The hybrid paper's Table 6.
HYBRID_ABLATIONS = pd.DataFrame(
    {
        "rmse": [0.118, 0.134, 0.126, 0.142],
        "nll": [0.498, 0.586, 0.641, 0.552],
        "stability": [1.21, 1.33, 1.29, 1.46],
    },
    pd.Index(["hybrid", "no adaptive λ", "no variance head", "no physics"], name="model"),
)
