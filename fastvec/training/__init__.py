"""The training methods. Importing any of them loads Numba, so `fastvec.train` does that only when it is called."""
