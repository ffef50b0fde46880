"""The commands. Each imports the library only when it runs, so that help and errors are quick."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Literal

from cyclopts import App, CycloptsError

from ..core.compute.startup import tune_process
from ..core.errors import FoliogymError
from .allocate import allocate
from .audit import audit
from .download import download
from .evaluate import evaluate
from .output import console
from .train import train
from .tune import tune

app = App(
    name="foliogym",
    help="Train portfolio agents, and compare them with other policies in one backtest.",
    help_format="plaintext",
    version=lambda: version("foliogym"),
    suppress_keyboard_interrupt=False,
)


for command in (train, evaluate, tune, allocate, audit, download):
    app.command(command)


@app.command(name="list")
def list_names(
    kind: Literal["policies", "rewards", "networks", "features", "benchmarks"] | None = None, /
) -> None:
    """List the policies, rewards, networks, features and benchmarks, with their settings."""
    from .output.listing import print_listing

    print_listing(kind)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake ends in one line and a non-zero exit."""
    tune_process()
    try:
        with console.attached():
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (FoliogymError, CycloptsError, OSError) as error:
        if os.environ.get("FOLIOGYM_TRACEBACK"):
            raise
        message = error.message if isinstance(error, FoliogymError) else str(error)
        print("error:", *message.split(), file=sys.stderr)
        sys.exit(2)
    except MemoryError as error:
        print(f"error: The job does not fit in memory. {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
