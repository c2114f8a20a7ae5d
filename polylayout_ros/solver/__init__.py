"""PolyLayout's joint Levenberg-Marquardt optimisation of Manhattan rooms."""
