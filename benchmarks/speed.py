"""Every feature's time and peak memory, beside the fastest peers. Prints Markdown tables.

python benchmarks/speed.py [GROUP ...] [--only TEXT]

It needs no data, and runs on Linux and macOS. Peers are installed under .peers/ on first use.
"""

import argparse
import contextlib
import math
import sys
import tempfile

from harness import hardware
from timing.rows import GROUPS


def figure(measurement):
    value = measurement.seconds if measurement.steps is None else measurement.steps / measurement.seconds
    return rounded(value) + (" s" if measurement.steps is None else "/s")


def rounded(value, digits=3):
    return f"{float(f'{value:.{digits}g}'):,.10g}"


def beside(ours, name, theirs):
    if ours.wealth is not None and not math.isclose(ours.wealth, theirs.wealth, rel_tol=0.01):
        sys.exit(f"foliogym ends with a wealth of {ours.wealth}, and {name} with {theirs.wealth}.")
    ratio = theirs.seconds / (theirs.steps or 1) / (ours.seconds / (ours.steps or 1))
    return (
        f"{name} {figure(theirs)}, {theirs.gigabytes:.1f} GB",
        f"{rounded(ratio, 2 if ratio < 100 else 3)}x",
    )


def print_group(name, only):
    print(
        f"\n### {name.capitalize()}\n\n| Job | Bars x assets | foliogym | GB | Peer | Ratio |\n{'|---' * 6}|"
    )
    for job, size, measure, *peers in GROUPS[name]():
        if only in f"{job} {size}":
            ours = measure()
            shape = " x ".join(f"{int(count):,}" for count in size.split("x") if count)
            cells = [job, shape, figure(ours), f"{ours.gigabytes:.1f}"]
            for rival in [beside(ours, peer, theirs()) for peer, theirs in peers] or [("", "")]:
                print("|", " | ".join([*cells, *rival]), "|", flush=True)
                cells = [""] * len(cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="only the rows with this in their job or size"
    )
    arguments = parser.parse_args()
    for unknown in set(arguments.groups) - GROUPS.keys():
        parser.error(f"There is no group {unknown}. Choose from {', '.join(GROUPS)}.")
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for group in arguments.groups or GROUPS:
            print_group(group, arguments.only)
