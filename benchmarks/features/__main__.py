"""Time every feature through each interface that users call, and print tables.

python -m benchmarks.features [PART ...]
"""

import argparse

from benchmarks.features import growth, pairs
from benchmarks.features.jobs import PARTS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of pairs, {', '.join(PARTS)}; by default all")
parser.add_argument("--sizes", type=int, nargs="+", default=[128, 512, 2048, 8192], help="those of the pairs")
parser.add_argument("--cpu", action="store_true", help="give the pairs' CPU time, as on a busy machine")
parser.add_argument("--only", default="", help="in the other parts, take the rows that hold this text")
arguments = parser.parse_args()
parts = arguments.parts or ["pairs", *PARTS]
if unknown := set(parts) - {"pairs", *PARTS}:
    parser.error(f"there is no part {unknown.pop()!r}")
if "pairs" in parts:
    pairs.measure(arguments.sizes, cpu=arguments.cpu)
if jobs := [job for part in parts for job in PARTS.get(part, ()) if arguments.only in job.name]:
    growth.measure(jobs)
