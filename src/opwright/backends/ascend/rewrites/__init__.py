"""Rewrites a whole program, before it is fused, into the nodes that a chip has kernels for."""
