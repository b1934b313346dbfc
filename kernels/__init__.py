"""Numba functions on arrays and scalars. Private: they check no bounds, so their callers must."""

import numba

if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set, but fastvec runs only as compiled code; unset that variable")
