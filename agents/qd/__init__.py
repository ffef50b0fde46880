"""Sparse index tracking: long-only portfolios that replicate the benchmark."""

NAMES = {
    "qd": ".qd.quality_diversity:QualityDiversity",
    "tracker": ".qd.optimised_tracker:OptimisedTracker",
    "least-squares": ".qd.least_squares:LeastSquares",
}
STORABLE = {"TrackingPortfolio": ".qd.stored:portfolio_from_record"}
