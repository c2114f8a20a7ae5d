"""Quality-of-service profiles, and subscriptions that match their publishers and keep up with them."""

import importlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from polylayout_ros.errors import InputError


def profile(depth: int, reliable: bool = True, latched: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


LATCHED = profile(1, latched=True)


def message_class(type_name: str) -> Any:
    """Raises InputError if its package, such as that of a video transport, is not installed."""
    package, _, name = type_name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise InputError(f"{type_name} is not installed: install and source the ROS package {package}") from None


def subscribe_in_bulk(
    node: Node, message_type: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile
) -> Subscription:
    """For a topic that is more frequent than those that depend on it: each turn reads all that is queued.

    An executor takes one message from each subscription in turn, so on a busy computer images would overtake their TF.
    """

    def on_message(message: Any) -> None:
        callback(message)
        for _ in range(qos.depth):
            if not (taken := subscription.handle.take_message(message_type, False)):
                break
            callback(taken[0])

    subscription = node.create_subscription(message_type, topic, on_message, qos)
    return subscription


@dataclass(frozen=True)
class Option:
    """One form in which an input may be published."""

    topic: str  # Resolved.
    type_name: str
    callback: Callable[[Any], None]
    depth: int = 1


@dataclass(frozen=True)
class Match:
    option: Option
    reliable: bool
    latched: bool


class MatchedSubscription:
    """Follows the first option that is published, preferring a reliable one.

    No fixed profile would do: a reliable reader ignores a best-effort camera, a best-effort reader loses most large
    images, and only a transient-local reader gets what was latched before it came.

    An option that has sent nothing within `patience` seconds gives way to the next, since a driver may advertise
    forms that it never publishes.
    """

    def __init__(
        self, node: Node, options: Sequence[Option], only_latched: bool = False, patience: float = math.inf
    ) -> None:
        self.options = options
        self.match: Match | None = None
        self.problem = ""
        self._node, self._only_latched, self._patience = node, only_latched, patience
        self._subscription: Subscription | None = None
        self._deadline = math.inf  # For the first message.
        self._silent: set[Option] = set()

    def refresh(self) -> None:
        """Look at the graph. A subscription outlives its publishers, so that it is there when they restart."""
        matches = self._matches()
        if self.match is not None and time.monotonic() > self._deadline:
            self._silent.add(self.match.option)
        if self._silent >= {match.option for match in matches}:
            self._silent.clear()
        best = max(matches, key=lambda match: (match.option not in self._silent, match.reliable), default=self.match)
        if best is None or best == self.match:
            return
        if self.match is not None:
            # DDS allows a process one type for each topic, so the old one must be gone before the next refresh.
            self.close()
            return
        self.match, option, self._deadline = best, best.option, time.monotonic() + self._patience
        qos = profile(option.depth, best.reliable, best.latched)
        on_message = partial(self._on_message, option)
        self._subscription = self._node.create_subscription(
            message_class(option.type_name), option.topic, on_message, qos
        )
        reliability = "reliable" if best.reliable else "best effort"
        self._node.get_logger().info(f"listening to {option.topic} ({option.type_name}, {reliability})")

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self.match = None

    def _on_message(self, option: Option, message: Any) -> None:
        self._deadline = math.inf
        option.callback(message)

    def _matches(self) -> list[Match]:
        matches, not_installed = [], ""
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
                    try:
                        message_class(type_name)
                        matches.append(Match(option, reliable, latched))
                    except InputError as problem:
                        not_installed = f"{topic}: {problem}"
        if not_installed and not matches:
            self.problem = not_installed
        return matches
