"""An exact posterior for small neural networks, and a test of any inference method against it.

This package drives the `moonbayes` command and reads its files. It computes nothing itself.
"""

from ._command import Error, InputError, MoonbayesWarning
from ._methods import Predictions
from ._run import Run, open, posterior, study
from ._scoreboard import Scoreboard
from ._weights import Weights

__all__ = [
    "Error",
    "InputError",
    "MoonbayesWarning",
    "Predictions",
    "Run",
    "Scoreboard",
    "Weights",
    "open",
    "posterior",
    "study",
]
