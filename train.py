"""The same as `foliogym train`."""

import sys

from foliogym.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
