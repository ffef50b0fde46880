"""Stable-Baselines3's PPO, with rollouts and updates that stay on the device."""
