"""The names that `--network` takes."""

from ...core.plugins import Registry

NETWORKS = Registry(
    "network",
    "networks",
    __name__.rsplit(".", 2)[0],
    {
        "mlp": ".rl.tilts.scorers:MLP",
        "risk": ".rl.tilts.risk:RiskModel",
        "eiie": ".rl.tilts.scorers:EIIE",
        "lstm": ".rl.tilts.scorers:LSTM",
        "attention": ".rl.tilts.scorers:Attention",
        "shared": ".rl.networks:SharedNetwork",
        "flat": ".rl.networks:FlatNetwork",
    },
    builds=False,
)
PER_LANE = ("shared", "flat")
"""The networks that read the env's whole observation and give its action. The others score assets."""
