"""Words for a command that is printed, and must work as printed."""

import os
import shlex
import subprocess


def as_typed(*words: object) -> str:
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)
