"""Quality-of-service profiles, and subscriptions that take theirs from the publishers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription


def profile(depth: int, reliable: bool = True, latched: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


LATCHED = profile(1, latched=True)


@dataclass(frozen=True)
class Option:
    """One form in which an input may be published."""

    topic: str  # Resolved.
    message_type: Any
    callback: Callable[[Any], None]

    @property
    def type_name(self) -> str:
        return f"{self.message_type.__module__.partition('.')[0]}/msg/{self.message_type.__name__}"


@dataclass(frozen=True)
class Match:
    option: Option
    reliable: bool
    latched: bool


class MatchedSubscription:
    """Follows the first option that is published, preferring a reliable one.

    No fixed profile would do: a reliable reader ignores a best-effort camera, a best-effort reader loses most large
    images, and only a transient-local reader gets what was latched before it came.
    """

    def __init__(self, node: Node, options: Sequence[Option], depth: int, only_latched: bool = False) -> None:
        self.options = options
        self.match: Match | None = None
        self.problem = ""
        self._node, self._depth, self._only_latched = node, depth, only_latched
        self._subscription: Subscription | None = None

    def refresh(self) -> None:
        """Look at the graph. A subscription outlives its publishers, so that it is there when they restart."""
        matches = self._matches()
        best = max(matches, key=lambda match: match.reliable, default=self.match)
        if best is None or best == self.match:
            return
        if self.match is not None:
            # DDS allows a process one type for each topic, so the old one must be gone before the next refresh.
            self.close()
            return
        self.match, option = best, best.option
        qos = profile(self._depth, best.reliable, best.latched)
        self._subscription = self._node.create_subscription(option.message_type, option.topic, option.callback, qos)
        reliability = "reliable" if best.reliable else "best effort"
        self._node.get_logger().info(f"listening to {option.topic} ({option.type_name}, {reliability})")

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self.match = None

    def _matches(self) -> list[Match]:
        matches = []
        self.problem = ""
        for topic in dict.fromkeys(option.topic for option in self.options):
            publishers = self._node.get_publishers_info_by_topic(topic)
            options = {option.type_name: option for option in self.options if option.topic == topic}
            for other in {publisher.topic_type for publisher in publishers} - options.keys():
                self.problem = f"{topic} carries {other}, which cannot be used: publish {' or '.join(options)}"
            for type_name, option in options.items():
                offers = [publisher.qos_profile for publisher in publishers if publisher.topic_type == type_name]
                reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
                latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
                if offers and (latched or not self._only_latched):
                    matches.append(Match(option, reliable, latched))
        return matches
