"""Pattern matching: find the past days that followed a market like today's, and play what was best on them."""
