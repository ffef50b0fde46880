"""`allocate`: today's weights, and the orders that lead to them."""
