"""The costs that images put on a layout. Each gives residuals with their analytic Jacobian."""
