# Rows for `polylayout eval --ablations`: a name, and the solver settings that differ from the defaults or a config
# file that has them.
no joint steps: {steps: 0}
no sharing: {sharing: none}
shared orientation: {sharing: orientation}
shared orientation and heights: {sharing: heights}

no edge cost: {edge_weight: 0}
with the featuremetric cost: {feature_weight: 30}
with the perimeter cost: {perimeter_weight: 0.0005}
edge cost in place of evidence: {evidence_weight: 0, edge_weight: 3, damping: 0.1}
featuremetric cost in place of evidence: {evidence_weight: 0, edge_weight: 0, feature_weight: 30, damping: 0.1}
no vanishing-point cost: {vanishing_weight: 0}
rooms not kept apart: {separate_rooms: false}

with split: {split: true, simplify_area: 0.5}
no simplify: {simplify_area: 0}
hull start: {start: hull, steps: 10, damping: 0.1, split: true, simplify_area: 0.5}
cuboid start: {start: cuboid, steps: 10, damping: 0.1, split: true, simplify_area: 0.5}
circle start: {start: circle, steps: 10, damping: 0.1, split: true, simplify_area: 0.5}

the paper's method alone: paper.yaml
