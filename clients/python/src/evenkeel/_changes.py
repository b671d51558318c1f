"""What listeners are told."""

from collections.abc import Sequence
from dataclasses import dataclass

from evenkeel._snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Change:
    """News that a key or a prefix changed. `op` is `put`, `delete`, `delete_prefix`, `touch` or `touch_prefix`."""

    op: str
    key: str

    @property
    def is_prefix(self) -> bool:
        return self.op.endswith("_prefix")

    def affects(self, key: str) -> bool:
        """Whether this concerns `key`, by name or by a prefix of it."""
        return key.startswith(self.key) if self.is_prefix else key == self.key


@dataclass(frozen=True)
class Update:
    """One step of the client from a version to a later one."""

    snapshot: Snapshot
    """The mirror after the step."""
    changes: Sequence[Change]
    """What changed in all that the token may read. Several changes to one key may come as one."""
    reset: bool
    """The changes cannot be listed, so drop all that you hold."""
