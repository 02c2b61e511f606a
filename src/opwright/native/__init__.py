"""Native code for this machine: a builder for LLVM, the JIT and the thread pool."""
