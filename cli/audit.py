"""`foliogym audit`. It imports the library only when it runs, so that help is quick."""

import sys
from typing import Any

from ..core.settings import AuditSettings
from .flags import OnePolicy, only, with_flags


@with_flags(AuditSettings, common="data feature")
def audit(*policy: OnePolicy, **options: Any) -> None:
    """Test a policy or a feature for look-ahead. The exit code is 1 if the future leaks in."""
    spec = only(policy) if policy else None

    from .. import evaluation
    from ..features.signal_tables import is_table

    leak = evaluation.audit(options.pop("data", None), spec, **options)
    name = spec or options["feature"]
    if leak:
        print(f"{name} looks ahead, first on {leak.date}: {leak}.")
        sys.exit(1)
    if spec is None and is_table(name):
        finding = "nothing in it predicts returns implausibly well. No test can show that its dates are right"
    else:
        finding = "on each day tested, another future changed nothing up to that day"
    print(f"No look-ahead found in {name}: {finding}.")
