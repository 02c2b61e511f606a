"""Runs a hand-written Ascend C vector operator on this machine, and reports what would go wrong on a card."""

from opwright.sim.build.errors import BuildError
from opwright.sim.run.direct import run_program
from opwright.sim.run.division import Division
from opwright.sim.run.findings import Finding
from opwright.sim.simulator import Result, Simulator
from opwright.sim.timing.prediction import Timing

__all__ = ["BuildError", "Division", "Finding", "Result", "Simulator", "Timing", "run_program"]
