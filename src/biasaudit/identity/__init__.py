"""Identity terms and their groups, swaps of one term for another, and probe sentences."""
