"""Finds and compiles an operator's C++."""
