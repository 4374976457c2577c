"""How much more memory this process may take."""

from contextlib import suppress
from pathlib import Path


def free_memory() -> int:
    """In bytes: what is available, within the container's and the process's limits."""
    import psutil

    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap - process.memory_info().vms)
    return int(min(limits))
