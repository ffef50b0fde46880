"""Devices, compiled kernels, seeds and parallel jobs."""
