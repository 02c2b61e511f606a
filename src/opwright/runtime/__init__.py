"""One call of an operator: argument checks, aliasing, the NumPy and PyTorch adapters, and the choice of back end."""
