"""Every use of `jax._src`, and every difference between JAX versions."""

import jax

OLDEST, FIRST_UNKNOWN = (0, 10, 2), (0, 13)

# Checked before any private module is imported, so that the message is ours.
if not OLDEST <= jax.__version_info__ < FIRST_UNKNOWN:
    raise RuntimeError(
        f"JAX {jax.__version__} is not supported: pallas-fix knows the internals of 0.10.2 to 0.12"
    )
