"""Times one job, named by module, function and arguments in JSON, and prints the outcome as JSON."""

import importlib
import json
import logging
import sys
import warnings

from harness import best_seconds

logging.disable(logging.WARNING)
warnings.simplefilter("ignore")
module, function, arguments, options = json.loads(sys.argv[1])
work, outcome = getattr(importlib.import_module(f"timing.{module}"), function)(*arguments, **options), {}


def noted():
    returned = work()
    outcome.update(returned if isinstance(returned, dict) else {})


seconds = best_seconds(noted, least_calls=1) if work else None
print(json.dumps(outcome | {"seconds": seconds}))
