"""Long-short books from characteristics."""

NAMES = {"hedge-net": ".hedge.hedge_net:HedgeNet"}
STORABLE = {"HedgePortfolio": ".hedge.portfolio:HedgePortfolio.from_record"}
