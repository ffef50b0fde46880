"""From the numbers in a table to prices that earn what a holder earned, or to the reason why they cannot."""
