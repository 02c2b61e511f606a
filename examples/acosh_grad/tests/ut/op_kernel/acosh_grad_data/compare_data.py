#!/usr/bin/env python3
"""Compares the kernel's results with the golden. The exit status is 0 only if they pass."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "assets"))
import cases
import golden


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases.CASES)
    parser.add_argument(
        "combination",
        type=int,
        choices=range(len(golden.COMBINATIONS)),
        help="of dtypes, by place",
    )
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    errors = cases.compare(arguments.combination, arguments.folder)
    for tensor, found in errors.items():
        print(f"{arguments.case}, {tensor}: {found}")
    sys.exit(0 if all(found["passed"] for found in errors.values()) else 1)


if __name__ == "__main__":
    main()
