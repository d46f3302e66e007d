"""Each module prints figures that the docs quote. Run one as `python -m benchmarks.NAME`."""

import tests.support  # noqa: F401 (it keeps libtpu offline)
