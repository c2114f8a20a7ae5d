"""How fast the product is, and whether a GPU agrees with the CPU."""
