"""Settings that hold for every call."""


def set_num_threads(count: int) -> None:
    """Sets how many threads a call on the CPU may use. Results do not depend on it."""
    from opwright.native import threads  # the back end loads on first use

    threads.set_num_threads(count)


def get_num_threads() -> int:
    """How many threads a call on the CPU may use: at first OMP_NUM_THREADS, or else the cores that are available."""
    from opwright.native import threads

    return threads.get_num_threads()
