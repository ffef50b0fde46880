"""Networks that learn in the env."""

NAMES = {
    "ppo": ".rl.ppo.agent:PPOAgent",
    "direct": ".rl.direct:DirectAgent",
    "a2c": ".rl.stock:A2CAgent",
    "sac": ".rl.stock:SACAgent",
    "td3": ".rl.stock:TD3Agent",
    "ddpg": ".rl.stock:DDPGAgent",
}
STORABLE = {"NetworkAgent": ".rl.network_agent", "Ensemble": ".rl.ensemble"}
