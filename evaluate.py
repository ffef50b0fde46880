"""The same as `foliogym evaluate`."""

import sys

from foliogym.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
