"""The CPU back end: a plan becomes explicit vector code for this machine, run by a native thread pool."""
