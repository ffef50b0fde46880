"""Long-short portfolios from asset characteristics."""

NAMES = {"hedge-net": ".hedge.hedge_net:HedgeNet"}
STORABLE = {"HedgePortfolio": ".hedge.portfolio:HedgePortfolio.from_record"}
