"""`tune`: searching a policy's settings."""
