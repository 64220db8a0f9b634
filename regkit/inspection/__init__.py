"""Looking inside the methods: a score's landscape, Alam's test of fit, and Calnegru's hidden states."""

from regkit.inspection.normality import Normality, normality
from regkit.inspection.states import HiddenStates, hidden_states
from regkit.inspection.sweep import Sweep, landscape

__all__ = ["HiddenStates", "Normality", "Sweep", "hidden_states", "landscape", "normality"]
