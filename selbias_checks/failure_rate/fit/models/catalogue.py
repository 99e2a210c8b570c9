"""The models that each choice of options stands for."""

from dataclasses import dataclass

from selbias_checks.failure_rate.fit.models.base import OutcomeModel
from selbias_checks.failure_rate.fit.models.logit import Logit
from selbias_checks.failure_rate.fit.models.probit import Probit
from selbias_checks.failure_rate.fit.models.two_classes import TwoClasses


@dataclass(frozen=True)
class Family:
    """Models that are averaged by their evidence."""

    models: dict[OutcomeModel, float]
    """With their prior weights. The first is surveyed over all of `rho`, and the others start from its fit."""
    adaptive: bool = False
    """Whether the design follows the data: categories are shrunk, and curves and interactions are tried."""


FAMILIES = {
    # An unseen minority is more often one that decision makers avoid, such as fraud, than one that they favour.
    ("flexible", "probit"): Family({Probit(): 0.5, TwoClasses(1): 0.35, TwoClasses(-1): 0.15}, adaptive=True),
    ("bell", "probit"): Family({Probit(): 1.0}),
    ("bell", "logit"): Family({Logit(): 1.0}),
}
"""By the options `model` and `link`."""
