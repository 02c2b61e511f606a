#!/usr/bin/env python3
"""Writes a case's tensors and its golden."""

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
    cases.generate(arguments.case, arguments.combination, arguments.folder)


if __name__ == "__main__":
    main()
