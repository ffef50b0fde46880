"""A user's reward and policies."""


def cautious(step):
    return step.portfolio_return - step.benchmark_return - 0.01 * step.turnover


def halfway(observation):
    return (observation.holdings + 1 / len(observation.assets)) / 2


class InverseVolatility:
    history = 60

    def plan(self, scenario):
        inverse = 1 / scenario.market.close.pct_change().rolling(60).std()
        return inverse.div(inverse.sum(axis=1), axis=0)
