"""Does SGD sample a tempered Bayesian posterior? Compare SGD, or any inference method, with a reference posterior.

This package drives the `moonbayes` command and reads its files. It computes nothing itself.
"""

from ._command import Error, InputError, MoonbayesWarning
from ._figure import Figure
from ._methods import Predictions
from ._run import Run, open, posterior, study
from ._scoreboard import Scoreboard, scoreboard
from ._weights import Weights

__all__ = [
    "Error",
    "Figure",
    "InputError",
    "MoonbayesWarning",
    "Predictions",
    "Run",
    "Scoreboard",
    "Weights",
    "open",
    "posterior",
    "scoreboard",
    "study",
]
