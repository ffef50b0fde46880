"""Networks that learn in the env."""

NAMES = {
    "ppo": ".rl.ppo.agent:PPOAgent",
    "direct": ".rl.direct:DirectAgent",
    "a2c": ".rl.sb3_agents:A2CAgent",
    "sac": ".rl.sb3_agents:SACAgent",
    "td3": ".rl.sb3_agents:TD3Agent",
    "ddpg": ".rl.sb3_agents:DDPGAgent",
}
STORABLE = {
    "NetworkAgent": ".rl.network_agent:NetworkAgent.from_record",
    "Ensemble": ".rl.ensemble:Ensemble.from_record",
}
