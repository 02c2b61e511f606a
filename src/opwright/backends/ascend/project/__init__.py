"""The files around the kernel and the host: the build, examples, tests and pages."""
