import sys


def peak_gigabytes():
    """The most memory that this process has held; NaN on Windows, which has no `resource`."""
    if sys.platform == "win32":
        return float("nan")
    import resource

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )
