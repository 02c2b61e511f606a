"""The CPU back end: a program becomes explicit vector code for this machine, run by a native thread pool."""

from opwright.backends.cpu.kernel import Kernel, Layout, build

__all__ = ["Kernel", "Layout", "build"]
