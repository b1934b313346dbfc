"""Numba functions on arrays and scalars. Private: they check no bounds, so their callers must."""
