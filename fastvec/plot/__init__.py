"""Pictures. Each function returns a Matplotlib figure, whose `savefig` writes it to a file."""

from .canvas import analogy, word_map
from .statistics import confusions, heat_map, loss, noise, norms, pmi_fit, shift, stability

__all__ = ["analogy", "confusions", "heat_map", "loss", "noise", "norms", "pmi_fit", "shift", "stability", "word_map"]
