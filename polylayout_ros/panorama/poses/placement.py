"""From pairwise guesses to one pose for each panorama: groups are joined, the surest first, while any join is sure."""

from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor

from polylayout_ros.panorama.networks.judge import Judge
from polylayout_ros.panorama.networks.matching import Matcher, Pose

SURE = 3.0  # The log odds of a join against all its rivals and none, below which it would be a guess.
MOST_TRIES = 10  # Guesses that are judged for each two groups.
PAIRS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Group:
    views: Tensor  # (V,) indices of panoramas.
    poses: Pose  # (V,) group_from_view.

    @classmethod
    def of(cls, view: int) -> "Group":
        return cls(torch.tensor([view]), Pose(torch.tensor([1 + 0j]), torch.tensor([0j])))


@dataclass(frozen=True, eq=False)
class Guesses:
    """For every ordered pair (a, b): H guesses at b_from_a, and their scores; each (N, N, H)."""

    poses: Pose
    scores: Tensor

    @classmethod
    def of(cls, matcher: Matcher, judge: Judge) -> "Guesses":
        count = len(matcher.points)
        pairs, parts = torch.triu_indices(count, count, 1), []
        for a, b in pairs.split(PAIRS_AT_ONCE, dim=1):
            pose = matcher.guess(a, b)
            parts.append((*pose, judge.alone(matcher, a, b, pose)))
        turn, shift, score = map(torch.cat, zip(*parts, strict=True))
        tables = []
        for forward, backward in zip((turn, shift, score), (*Pose(turn, shift).inverse(), score), strict=True):
            tables.append(forward.new_zeros(count, count, forward.shape[1]))
            tables[-1][pairs[0], pairs[1]], tables[-1][pairs[1], pairs[0]] = forward, backward
        return cls(Pose(*tables[:2]), tables[2])


def place(matcher: Matcher, judge: Judge, each_pair_alone: bool = False) -> Group:
    """The largest group, in the frame of its first panorama. `each_pair_alone` gives a plain spanning tree."""
    groups = [Group.of(view) for view in range(len(matcher.points))]
    if len(groups) == 1:
        return groups[0]
    guesses, joins = Guesses.of(matcher, judge), {}
    while len(groups) > 1:
        for pair in combinations(groups, 2):
            if pair not in joins:
                joins[pair] = (
                    _by_best_pair(guesses, *pair) if each_pair_alone else _by_all_pairs(matcher, judge, guesses, *pair)
                )
        moving, fixed = max(combinations(groups, 2), key=lambda pair: joins[pair][0])
        odds, fixed_from_moving = joins[moving, fixed]
        if odds < SURE:
            break
        poses = Pose(*map(torch.cat, zip(fixed.poses, fixed_from_moving.after(moving.poses), strict=True)))
        groups = [group for group in groups if group not in (moving, fixed)]
        groups.append(Group(torch.cat([fixed.views, moving.views]), poses))
    largest = max(groups, key=lambda group: (len(group.views), -group.views.min()))
    views, order = largest.views.sort()
    return Group(views, largest.poses.at(order[0]).inverse().after(largest.poses.at(order)))


def tries(guesses: Pose, moving: Group, fixed: Group) -> Pose:
    """fixed_from_moving (V * V' * H,) as each guess (V, V', H) at a pair's pose has it."""
    poses = (
        fixed.poses.at(None, slice(None), None).after(guesses).after(moving.poses.inverse().at(slice(None), None, None))
    )
    return Pose(poses.turn.flatten(), poses.shift.flatten())


def total_scores(
    matcher: Matcher, judge: Judge, fixed_from_moving: Pose, moving: Group, fixed: Group
) -> tuple[Tensor, Pose]:
    """Poses (T,) are settled on the walls of all pairs between two groups, and then judged on them all."""
    own, other = torch.cartesian_prod(torch.arange(len(moving.views)), torch.arange(len(fixed.views))).T
    a, b, b_from_fixed = moving.views[own], fixed.views[other], fixed.poses.at(other).inverse()

    def pairs() -> Pose:
        return b_from_fixed.after(fixed_from_moving.at(..., None).after(moving.poses.at(own)))

    pull, stiffness = matcher.pull(a, b, pairs())
    turn = b_from_fixed.turn.conj()
    pull = torch.view_as_real(torch.view_as_complex(pull) * turn).sum(1)
    stiffness = torch.view_as_real(torch.view_as_complex(stiffness) * turn).abs().sum(1)
    fixed_from_moving = fixed_from_moving.yielding(pull, stiffness)
    return judge(matcher, a, b, pairs()), fixed_from_moving


def _ranked(guesses: Guesses, moving: Group, fixed: Group) -> tuple[Tensor, Pose]:
    index = moving.views[:, None], fixed.views
    scores, order = guesses.scores[index].flatten().sort(descending=True)
    return scores, tries(guesses.poses.at(*index), moving, fixed).at(order)


def distinct(poses: Pose) -> Tensor:
    """The indices of those poses (T,) that are not near an earlier one."""
    return torch.nonzero(~poses.at(slice(None), None).is_near(poses).tril(-1).any(1))[:, 0]


def _by_best_pair(guesses: Guesses, moving: Group, fixed: Group) -> tuple[float, Pose]:
    scores, poses = _ranked(guesses, moving, fixed)
    return float(scores[0]), poses.at(0)


def _by_all_pairs(matcher: Matcher, judge: Judge, guesses: Guesses, moving: Group, fixed: Group) -> tuple[float, Pose]:
    """The best fixed_from_moving, and its log odds against all others and none."""
    scores, poses = _ranked(guesses, moving, fixed)
    poses = poses.at(slice(8 * MOST_TRIES))
    chosen = distinct(poses)[:MOST_TRIES]
    scores, poses = scores[chosen], poses.at(chosen)
    if len(moving.views) + len(fixed.views) > 2:
        scores, poses = total_scores(matcher, judge, poses, moving, fixed)
    best = poses.at(scores.argmax())
    rivals = torch.cat([scores[~poses.is_near(best)], torch.zeros(1)])
    return float(scores.max() - rivals.logsumexp(0)), best
