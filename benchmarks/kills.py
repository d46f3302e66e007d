"""Ends runs with SIGINT, SIGTERM and SIGKILL: at every file operation, and at seeded moments."""

import itertools
import random
import time

from tests.support import killing


def main():
    start = time.perf_counter()
    killing.survive(killing.SIGNALS[0])
    usual, rng = time.perf_counter() - start, random.Random(0)
    for number in killing.SIGNALS:
        steps = next(n for n in itertools.count() if not killing.survive(number, step=n + 1))
        timed = [killing.survive(number, seconds=rng.uniform(0, 0.8 * usual)) for _ in range(10)]
        print(f"{number.name}: survived at {steps} file operations and {sum(timed)} moments")


if __name__ == "__main__":
    main()
