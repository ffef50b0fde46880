"""The fitted models inside a policy."""

from collections.abc import Iterator

from ..agents import Policy, Run


def fitted_parts(policy: Policy, name: str = "") -> Iterator[tuple[str, Policy]]:
    """The models that runs, walk-forward folds and ensembles wrap, each with a name such as `fold 2 seed 0`."""
    if isinstance(policy, Run):
        yield from fitted_parts(policy.policy, name)
    elif folds := getattr(policy, "folds", None):
        for number, (_, _, fitted) in enumerate(folds, 1):
            yield from fitted_parts(fitted, f"{name} fold {number}")
    elif policy.components:
        for number, member in enumerate(policy.components):
            yield from fitted_parts(member, f"{name} seed {number}")
    else:
        yield name.strip(), policy
