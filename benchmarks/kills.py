"""Ends runs with SIGINT, SIGTERM and SIGKILL: at every step of a write, and at seeded moments."""

import random
import time

from tests.support import killing


def main():
    start = time.perf_counter()
    killing.survive(killing.SIGNALS[0])
    usual, rng = time.perf_counter() - start, random.Random(0)
    moments = [{"step": step} for step in range(1, killing.STEPS + 1)]
    moments += [{"seconds": rng.uniform(0, 0.8 * usual)} for _ in range(10)]
    ended = [killing.survive(number, **moment) for number in killing.SIGNALS for moment in moments]
    print(f"{len(ended)} kill points survived; at {sum(ended)} of them the run was cut short")


if __name__ == "__main__":
    main()
