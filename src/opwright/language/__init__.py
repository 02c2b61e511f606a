"""The language: `@operator` traces a Python function into a `Program`."""
