"""Custom jobs: the coordinator keeps members, mailboxes and a ledger, and programs at both ends do the rest."""

import base64
import io
from collections.abc import Mapping
from dataclasses import InitVar, dataclass
from datetime import datetime
from typing import Any, Literal, Self

from consort import _arguments, _content, _views
from consort._content import Destination, Payload
from consort._job import Handle
from consort._views import CustomJobInfo


@dataclass(kw_only=True)
class Notification:
    """One item in an account's mailbox. A with block acknowledges it, unless the block ends in an exception."""

    id: int
    """That of its entry in the ledger."""
    kind: Literal["member_joined", "member_left", "member_updated", "round_started", "job_stopped"]
    """A later release may add kinds, which a program should acknowledge and pass over."""
    sender: str
    """The member that it is about, or else who has started the round or stopped the job."""
    round: int
    time: datetime
    metadata: dict[str, str]
    size: int
    """Of its payload: a message's or, for job_stopped, the final model's."""
    expelled: bool
    cancelled: bool
    """For job_stopped: there is no final model."""
    job: InitVar["CustomJob"]

    def __post_init__(self, job: "CustomJob") -> None:
        self._job = job

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised is None:
            self._job.acknowledge(self.id)

    def download(self, to: Destination) -> None:
        """Writes the payload, and checks its hash. A path is replaced whole or not at all."""
        self._job._call("download", entry=self.id, size=self.size, **_content.destination(to))

    def read(self) -> bytes:
        """Returns the payload."""
        content = io.BytesIO()
        self.download(content)
        return content.getvalue()


class CustomJob(Handle):
    """One account's handle on a custom job, as its owner or as a member. Client.custom_job returns one."""

    def info(self) -> CustomJobInfo:
        """Describes the job, with its definition."""
        info = self._call("info")
        return _views.custom_job_info(info, base64.b64decode(info["Definition"] or ""))

    def join(self) -> None:
        """Makes the account a member, and signs into the ledger the terms that this Client has read with info."""
        self._call("join")

    def leave(self) -> None:
        """Ends the account's membership, and empties its mailbox."""
        self._call("leave")

    def members(self) -> list[str]:
        """Lists the members in the order of joining, which is a ring's order. It is for the owner."""
        return list(self._call("members") or ())

    def expel(self, member: str) -> None:
        """Ends a member's membership for good. It is for the owner."""
        self._call("expel", account=_arguments.text("member", member))

    def send(
        self,
        payload: Payload = b"",
        *,
        metadata: Mapping[str, str] | None = None,
        id: str | None = None,
        to: str | None = None,
        round: int | None = None,
    ) -> int:
        """Stores a message in its recipients' mailboxes and in the ledger, and returns its id there. The owner's starts a round.

        All of a file is sent, from its start. A message with the same id and content as an earlier one is stored once.
        to is the one member that the owner sends to. round is the one that a member answers, by default the last sent to it.
        """
        answered = 0 if round is None else _arguments.whole("round", round)
        return int(self._send("send", payload, metadata, id, account=_arguments.word("to", to), round=answered))

    def stop(self, model: Payload = b"", *, metadata: Mapping[str, str] | None = None, id: str | None = None) -> None:
        """Ends the job with a final model, or with none if that is empty. It is for the owner."""
        self._send("stop", model, metadata, id)

    def _send(self, op: str, payload: Payload, metadata: Mapping[str, str] | None, id: str | None, **fields: object) -> Any:  # noqa: ANN401
        if not isinstance(metadata, Mapping | None):
            raise _arguments.wrong("metadata", metadata, "a dict of texts")
        texts = {
            _arguments.text("a key of metadata", key): _arguments.text(f"metadata[{key!r}]", value)
            for key, value in (metadata or {}).items()
        }
        with _content.source(payload) as content:
            return self._call(op, metadata=texts, id=_arguments.word("id", id), **fields, **content)

    def receive(self, *, timeout: float | None = None, after: int = 0) -> Notification:
        """Returns the oldest notification that is not acknowledged, or the oldest whose id is above after.

        After timeout seconds it raises TimedOutError; with 0 it only looks.
        Once the mailbox is empty and can get no more, it raises StoppedError or NotMemberError.
        """
        found = self._call("receive", entry=_arguments.whole("after", after), wait=_arguments.nanoseconds("timeout", timeout))
        return Notification(
            **{key.lower(): found[key] for key in ("ID", "Kind", "Round", "Size", "Expelled", "Cancelled")},
            sender=found["Sender"],
            time=datetime.fromisoformat(found["Time"]),
            metadata=found["Metadata"] or {},
            job=self,
        )

    def acknowledge(self, *ids: int) -> None:
        """Takes notifications out of the mailbox for good: their payloads can no longer be read."""
        self._call("acknowledge", entries=[_arguments.whole("a notification's id", id) for id in ids])

    def assign_contribution(self, update: int, value: float) -> None:
        """Appends to the ledger what an update was worth. update is its notification's id. It is for the owner."""
        self._call("assign_contribution", entry=_arguments.whole("update", update), amount=_arguments.finite("value", value))

    def assign_reward(self, update: int, amount: float) -> None:
        """Appends to the ledger what the update's member is paid for it. It is for the owner."""
        self._call("assign_reward", entry=_arguments.whole("update", update), amount=_arguments.finite("amount", amount))
