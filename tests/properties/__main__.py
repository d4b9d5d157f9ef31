"""`python -m tests.properties [FAMILY ...] --count N`: run many trials, and count the outcomes."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.properties import families, run_trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=families())
    parser.add_argument("--count", type=int, default=100, help="trials in each family")
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    wrong = 0
    for family in options.families:
        counts, began = Counter(), time.perf_counter()
        for seed in range(options.first_seed, options.first_seed + options.count):
            with tempfile.TemporaryDirectory() as folder:
                trial = run_trial(family, seed, Path(folder))
            outcome = "wrong" if trial.wrong else trial.status
            counts[outcome] += 1
            if outcome != "ok":
                print(f"{family} {seed}: {outcome} {trial.wrong or ''} {trial.study}", flush=True)
        wrong += counts["wrong"]
        print(f"{family}: {dict(counts)} in {time.perf_counter() - began:.0f} s", flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
