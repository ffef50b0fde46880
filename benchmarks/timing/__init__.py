"""The parts of `speed.py`.

A job is a function that prepares its input and returns the work to be timed. The work may return
`steps`, for a rate, or `wealth`, which must agree with the peer's.
"""
