# The solver as the PolyLayout paper has it, for `polylayout map --config`. It is slower and less accurate than the
# defaults; docs/method.md lists what still differs from the paper.
solver:
  start: hull
  sharing: heights
  steps: 15
  damping: 0  # Learned.
  evidence_weight: 0
  feature_weight: 1
  feature_points: 256
  feature_partners: 9
  edge_weight: 0.05
  edge_points: 40
  vanishing_weight: 40
  vanishing_cap: 0.05
  perimeter_weight: 0.0005
  separate_rooms: false
  simplify_area: 0.5
  split: true
