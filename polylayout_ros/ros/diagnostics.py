"""What the node is doing and what is wrong, on the diagnostics topic and, throttled, in the log."""

import time
from collections import Counter

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from polylayout_ros.export.mount_advice import describe_mount, mount_remedy
from polylayout_ros.mapping.status import ADVICE, Mode, Stats
from polylayout_ros.mapping.tracking.loop_closure import HOPPED
from polylayout_ros.ros.inputs import Inputs
from polylayout_ros.ros.qos import profile
from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import NodeSettings

HOLD = 5.0  # Seconds for which a dropped frame's cause stays in the diagnostics.
MOST_STRETCHES = 3


class Diagnostics:
    def __init__(self, node: Node, settings: NodeSettings, session: Session, inputs: Inputs) -> None:
        self._node, self._settings, self._session, self._inputs = node, settings, session, inputs
        self._publisher = node.create_publisher(DiagnosticArray, "diagnostics", profile(10))
        self._mapper_drops: Counter[str] = Counter()
        self._hops = 0
        self._recent: dict[str, tuple[float, str]] = {}  # By reason: when it last came up, and its cause and cure.
        self._logged: dict[str, tuple[float, str]] = {}  # By subject: when it was last logged, and the line.

    def publish(self) -> None:
        stream, stats = self._inputs.stream, self._session.mapper.stats
        now = time.monotonic()
        fresh = stream.advice | {reason: stats.advice[reason] for reason in stats.drops - self._mapper_drops}
        self._recent |= {reason: (now, advice) for reason, advice in fresh.items()}
        self._mapper_drops = stats.drops
        stream.advice.clear()  # So that whatever is there next time has come up again.

        if stats.hops > self._hops:
            self._recent["hop"] = now, HOPPED.format(stats.hops)
        self._hops = stats.hops

        failures = self._session.problems | {
            each.fault.reason: str(each) for each in stats.left_out if each.end is None
        }
        recent = {reason: advice for reason, (when, advice) in self._recent.items() if now - when < HOLD}
        problems = failures | recent | self._inputs.problems()
        if (mode := self._session.mapper.mode) is Mode.RELOCALISING and stream.seen:
            problems["mode"] = ADVICE[mode]
        drops, agreement = stream.drops + stats.drops, zip(("recent", "overall"), stats.agreement, strict=True)
        notes = self._findings(stats)
        values = {
            "mode": mode.value,
            "frames seen": stream.seen,
            "frames dropped": drops.total(),
            **{f"dropped: {reason}": count for reason, count in drops.most_common()},
            "keyframes": stats.keyframes,
            "rooms": len(self._session.snapshot.layout.rooms),
            **{f"{when} agreement": f"{share:.2f}" for when, share in agreement if share is not None},
            "solve seconds": f"{stats.solve_seconds:.2f}",
            "lag seconds": f"{stats.lag_seconds:.2f}",
        }
        state = "inactive" if not self._inputs.active else "paused" if self._inputs.paused else "mapping"
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if failures else DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=f"{self._node.get_name()}: mapper",
            message="; ".join(problems.values()) or state,
            hardware_id=self._node.get_fully_qualified_name(),
            values=[KeyValue(key=key, value=str(value)) for key, value in (values | notes).items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
        summary = ", ".join(f"{key} {value}" for key, value in values.items())
        advice = {key: f"{key}: {line}" for key, line in notes.items() if not key.startswith("mount of")}
        self._log(problems, stream.notes | advice | ({"summary": summary} if stream.seen else {}))

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _findings(self, stats: Stats) -> dict[str, str]:
        """What was put right, or is over, and so is no longer a problem."""
        findings = {}
        for camera, error in self._session.snapshot.layout.mounts.items():
            findings[f"mount of {camera}"] = describe_mount(error)
            if remedy := mount_remedy(error):
                findings[f"{camera} is corrected; to mend it"] = remedy
        if over := [str(each) for each in stats.left_out if each.end is not None]:
            findings["left out"] = "; ".join(over[-MOST_STRETCHES:])
        return findings

    def _log(self, problems: dict[str, str], notes: dict[str, str]) -> None:
        """A problem is repeated for as long as it lasts; a note only if it has changed."""
        now, logger = time.monotonic(), self._node.get_logger()
        for subject, line in (notes | problems).items():
            when, last_line = self._logged.get(subject, (-float("inf"), ""))
            if now - when < self._settings.log_period:
                continue
            if subject in problems:
                logger.warning(line)
            elif line != last_line:
                logger.info(line)
            else:
                continue
            self._logged[subject] = now, line
