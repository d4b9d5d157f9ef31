"""How the command's own process, and each worker that it starts, is set up."""

# The workers are the parallelism. The last is Apple's Accelerate, which reads only this variable.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000  # At the default, collecting is a third of import time.
