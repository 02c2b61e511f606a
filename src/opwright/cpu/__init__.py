"""The CPU back end: a program becomes explicit vector code for this machine, run by a native thread pool."""

from opwright.cpu.kernel import Kernel, Layout, build

__all__ = ["Kernel", "Layout", "build"]
