"""The GPU back end. It writes a program as a Triton module, and runs that same text."""
