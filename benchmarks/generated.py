"""Mends generated kernels, and checks each edit as the tests check their small sample."""

import argparse
import collections
import random
import traceback

from hypothesis import HealthCheck, Phase, given, seed, settings
from pallas_fix.engine.workers import Pool

from tests.support import generating


def drawn(fixture, count):
    """That many different kernels. Hypothesis would draw some fixtures far more often."""
    found = {}

    @seed(0)
    @settings(
        max_examples=8 * count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=HealthCheck,
    )
    @given(generating.kernels(fixture))
    def draw(kernel):
        found[kernel.data, kernel.inputs] = kernel

    draw()
    return random.Random(0).sample(list(found.values()), count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=18, help="how many for each fixture")
    parser.add_argument(
        "names", nargs="*", default=[""], help="only fixtures with these in their names"
    )
    options, counts = parser.parse_args(), collections.Counter()
    chosen = [f for f in generating.subjects() if any(name in str(f) for name in options.names)]
    with Pool() as pool:
        for kernel in (k for fixture in chosen for k in drawn(fixture, options.each)):
            try:
                word = "mended" if generating.check(kernel, pool) else "unchanged"
            except Exception:
                word = "FAILED"
                print(kernel.data.decode("latin-1"), traceback.format_exc())
            counts[word] += 1
            print(word, kernel.fixture, kernel.dtypes or "", flush=True)
    print(f"{counts.total()} different kernels: {dict(counts)}")
    return bool(counts["FAILED"])


if __name__ == "__main__":
    raise SystemExit(main())
