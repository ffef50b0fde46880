"""Networks that learn in the env."""

NAMES = {"ppo": ".rl.ppo.agent:PPOAgent"}
STORABLE = {"NetworkAgent": ".rl.network_agent"}
