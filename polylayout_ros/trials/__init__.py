"""Closed-loop trials: a simulated robot that knows only the published plan drives through a generated building."""
