"""Gives the verifier wrong edits, and checks apart from it that those it keeps are equivalent."""

import argparse
import collections
import random
import sys

from pallas_fix.engine.workers import Pool

from tests.support import equivalence, fixtures, mutating

_WORDS = "rejected", "same trace", "same results", "not run"


def sample(mutants, most):
    """Some of each kind, so that the common kinds do not crowd out the rest."""
    random.Random(0).shuffle(mutants)
    seen = collections.Counter()
    ranked = [(seen.update([m.kind]) or seen[m.kind], i) for i, m in enumerate(mutants)]
    return [mutants[index] for _, index in sorted(ranked)[:most]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=7, help="how many for each fixture")
    parser.add_argument(
        "names", nargs="*", default=[""], help="only fixtures with these in their names"
    )
    options = parser.parse_args()
    chosen = [f for f in fixtures.applicable("mended") if any(n in str(f) for n in options.names)]
    counts = collections.defaultdict(collections.Counter)
    with Pool() as pool:
        for fixture in chosen:
            for mutant in sample(list(mutating.mutants(fixture, pool)), options.each):
                word = "rejected"
                if text := mutating.survivor(mutant, pool):
                    word = equivalence.verdict(fixture.after.read_text(), text)
                    print(f"{fixture}, {mutant.place}: {mutant.slip}: {word}", flush=True)
                is_known = word in _WORDS
                counts[mutant.kind][word if is_known else "missed"] += 1
    counts["all"] = sum(counts.values(), collections.Counter())
    print("\n| Slip | Mutants | Rejected | Same trace | Same results | Not run | Missed |")
    for kind, count in counts.items():
        cells = (count[word] for word in (*_WORDS, "missed"))
        print(f"| {kind} | {count.total()} | {' | '.join(map(str, cells))} |")
    return bool(counts["all"]["missed"])


if __name__ == "__main__":
    sys.exit(main())
