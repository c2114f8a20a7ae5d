"""The semantic branch (section 4.2): multi-view ordered wall instance segmentation, or MOIS.

Each anchor column asks which columns of all panoramas show its own wall, the next wall clockwise, and the one after.
We add a fourth question, any wall of its room, which holds a room together where two walls in a row are unseen.
Shapes: N panoramas, C columns, M anchors, D channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polylayout_ros.panorama.networks import columns as single
from polylayout_ros.panorama.networks.layers import Alternate, Attend, Neighbours, mlp, pooled
from polylayout_ros.panorama.networks.matching import offset_sigma
from polylayout_ros.panorama.networks.multiview import WIDTH, Geometry, summary

SLOTS = 3  # A column's own wall, the next one clockwise, and the one after.
SAME_ROOM = SLOTS  # The index of the field's fourth answer.
_PAIR, _RELATIONS = 32, 18


class MoisNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in (single.WIDTH, WIDTH))
        self.fuse = nn.Sequential(nn.Dropout(0.1), nn.Linear(single.WIDTH + WIDTH + 26 + 5, 2 * WIDTH))
        self.encoder = nn.Sequential(Neighbours(WIDTH, 2), Alternate(WIDTH), Alternate(WIDTH))
        self.slots = nn.Parameter(0.5 * torch.randn(SLOTS + 1, WIDTH))
        self.among_slots, self.read = (nn.ModuleList(Attend(WIDTH) for _ in range(2)) for _ in range(2))
        self.query, self.key = (nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * _PAIR)) for _ in range(2))
        self.embed_relations, self.relate = nn.Linear(_RELATIONS, _PAIR), mlp(_PAIR, _PAIR, SLOTS + 1)

    def encode(self, single_tokens: Tensor, geometry: Geometry) -> Tensor:
        """Semantic tokens (N, C, D): a SwiGLU fusion with the geometry's, and then alternating attention."""
        tokens = [
            norm(own.float()) for norm, own in zip(self.norms, (single_tokens, geometry.columns.tokens), strict=True)
        ]
        gate, value = self.fuse(torch.cat([*tokens, geometry.places, summary(geometry.columns)], dim=-1)).chunk(2, -1)
        return self.encoder(functional.silu(gate) * value)

    def forward(self, tokens: Tensor, geometry: Geometry, anchors: Tensor, targets: Tensor) -> Tensor:
        """Logits (M, T, SLOTS + 1) for M anchors and T targets, which are indices among all N * C columns."""
        flat, context = tokens.flatten(0, 1), pooled(tokens).flatten(0, 1)[None]
        queries = flat[anchors, None] + self.slots
        for among_slots, read in zip(self.among_slots, self.read, strict=True):
            queries = read(among_slots(queries).flatten(0, 1)[None], context).view(len(anchors), -1, WIDTH)
        (query, asker), (key, answerer) = self.query(queries).chunk(2, -1), self.key(flat[targets]).chunk(2, -1)
        # A product alone would take long to learn how walls lie to each other, so that is spelt out for it.
        pairs = self.embed_relations(_relations(geometry, anchors, targets)) + asker[:, :1] + answerer
        return (2 * self.relate(functional.relu(pairs)) + (query @ key.T).mT / 4).float() - 2


@torch.no_grad()
def _relations(geometry: Geometry, anchors: Tensor, targets: Tensor) -> Tensor:
    """(M, T, _RELATIONS): the target's wall in the frame of the anchor's, whose x is outward and y anticlockwise."""
    columns = geometry.columns
    point, normal = geometry.points.flatten(), geometry.normals.flatten()
    before, after = (columns.log_extent.exp() - 0.1).flatten(0, 1).T
    start, end = point + 1j * normal * before, point - 1j * normal * after
    own, back = anchors[:, None], normal[anchors, None].conj()
    apart, facing = (point[targets] - point[own]) * back, normal[targets] * back
    corner, ends, starts = (
        (theirs[targets] - ours[own]) * back for theirs, ours in ((start, end), (end, end), (start, start))
    )
    sigma = offset_sigma(columns).flatten()
    view, through = torch.arange(len(point)) // columns.through.shape[1], columns.through.flatten().sigmoid()
    same_view = view[targets] == view[own]
    descriptor = functional.normalize(columns.descriptor.flatten(0, 1), dim=-1)
    relations = [
        facing.real,
        facing.imag,
        (apart.real / (sigma[own] + sigma[targets]) / 3).abs().tanh(),
        *(_squashed(part) for values in (apart, corner) for part in (values.real, values.imag)),
        *(_squashed(values.abs()) for values in (corner, ends, starts)),
        _squashed(apart.imag + after[own]),
        _squashed(apart.imag - before[own]),
        _squashed(((point[own] - start[targets]) * normal[targets].conj()).imag),
        _squashed(((point[own] - end[targets]) * normal[targets].conj()).imag),
        _squashed((apart * facing.conj()).real),
        same_view * (1 - through[own]) * (1 - through[targets]),
        same_view * (1 - ((targets - own + 128) % 256 - 128).abs() / 32).clamp_min(0),
        descriptor[anchors] @ descriptor[targets].T,
    ]
    return torch.stack([values.float() for values in relations]).permute(1, 2, 0)


def _squashed(metres: Tensor) -> Tensor:
    """Fine near zero, and within 2 far from it."""
    return 2 * metres / (metres.abs() + 0.7)
