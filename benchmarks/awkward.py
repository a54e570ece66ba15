"""False claims and open gaps on problems with awkward columns, as tests/awkward.py makes them.

usage: python benchmarks/awkward.py COUNT [--first SEED] [--terms] [--seconds 3] [--alone 0.05]
"""

import argparse
import secrets
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from sweep import examine


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=secrets.randbits(31))
    parser.add_argument("--terms", action="store_true", help="add costs, weights and the other terms at random")
    parser.add_argument("--seconds", type=float, default=3.0, help="for auto, on one thread")
    parser.add_argument("--alone", type=float, default=0.05, help="for each search alone, on two threads")
    options, findings = parser.parse_args(), []
    for seed in range(options.first, options.first + options.count):
        findings.append(found := examine(seed, options.terms, options.seconds, options.alone))
        if found.faults or not found.optimal:
            print("FAULT" if found.faults else "open", found.case, *found.faults, flush=True)
    _, optimal, enumerated, finished, faults = zip(*findings, strict=True)
    print(
        f"{options.count} problems from seed {options.first}: {sum(map(bool, faults))} with a fault, {sum(optimal)} "
        f"optimal, {sum(enumerated)} enumerated, {sum(finished)} searches finished alone, "
        f"{time.process_time():.0f} s of CPU"
    )


if __name__ == "__main__":
    main()
