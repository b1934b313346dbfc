"""fastText's model: its file, its answers and its compression. Only `file` loads without Numba."""
