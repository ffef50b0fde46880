"""Pattern matching: hold the log-optimal portfolio of the past days that followed a market like today's."""
