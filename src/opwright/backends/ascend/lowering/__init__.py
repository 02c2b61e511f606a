"""From a plan's kernels to the vector instructions of a tile, and the classes that move tiles."""
