"""Pictures. Each function returns a Matplotlib figure, whose `savefig` writes it to a file.

With `ax=`, it draws on those axes, and returns their figure.
"""

from .canvas import analogy, word_map
from .statistics import confusions, heat_map, loss, noise, norms, pmi_fit, shift, stability

__all__ = ["analogy", "confusions", "heat_map", "loss", "noise", "norms", "pmi_fit", "shift", "stability", "word_map"]
