"""Runs a hand-written Ascend C vector operator on this machine, and reports what would go wrong on a card."""

from opwright.sim.direct import run_program
from opwright.sim.division import Division
from opwright.sim.findings import Finding
from opwright.sim.simulator import Result, Simulator
from opwright.sim.timing import Timing
from opwright.sim.toolchain import BuildError

__all__ = ["BuildError", "Division", "Finding", "Result", "Simulator", "Timing", "run_program"]
