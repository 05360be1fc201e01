"""What a coordinator says about jobs and models. Each is a dataclass, so pandas.DataFrame takes a list of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Topology = Literal["star", "ring"]
State = Literal["waiting", "running", "done", "failed", "cancelled"]
_JSON = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """What "consort job show" prints."""

    id: str
    kind: str
    name: str
    owner: str
    data: str
    state: State
    round: int
    rounds: int
    reason: str
    """Why it has failed, or is held up."""
    created: datetime
    ended: datetime | None
    members: list[dict[str, Any]] = field(repr=False)
    """Each has site, state, online, awaited and perhaps reason. Client.jobs leaves them out."""


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """A final model that this account may fetch. id is its job's."""

    id: str
    name: str
    owner: str
    created: datetime
    size: int
    file_sha256: str
    readers: list[str]


@dataclass(frozen=True, kw_only=True)
class LineageRow:
    """A model or an update in a job's ledger, with the last contribution and reward that were assigned to it."""

    id: int
    kind: Literal["model", "update", "final"]
    round: int
    time: datetime
    origin: str
    sha256: str
    metadata: dict[str, str]
    contribution: float | None
    reward: float | None


@dataclass(frozen=True, kw_only=True)
class CustomJobInfo:
    """A custom job's terms and state. Client.custom_jobs leaves definition and allowed as None."""

    id: str
    topology: Topology
    owner: str
    state: State
    round: int
    joined: bool
    created: datetime
    allowed: list[str] | None
    definition: bytes | None = field(repr=False)


def job_status(view: _JSON) -> JobStatus:
    return JobStatus(
        **{key: view[key] for key in ("id", "kind", "name", "owner", "data", "state", "round", "rounds")},
        reason=view.get("reason", ""),
        created=datetime.fromisoformat(view["created"]),
        ended=datetime.fromisoformat(view["ended"]) if "ended" in view else None,
        members=view.get("members", []),
    )


def model_info(view: _JSON) -> ModelInfo:
    return ModelInfo(
        **{key: view[key] for key in ("id", "name", "owner", "size", "file_sha256")},
        created=datetime.fromisoformat(view["created"]),
        readers=view.get("readers", []),
    )


def lineage_row(row: _JSON) -> LineageRow:
    return LineageRow(
        **{key.lower(): row[key] for key in ("ID", "Kind", "Round", "Origin", "SHA256")},
        time=datetime.fromisoformat(row["Time"]),
        metadata=row["Metadata"] or {},
        contribution=None if row["Contribution"] is None else float(row["Contribution"]),
        reward=None if row["Reward"] is None else float(row["Reward"]),
    )


def custom_job_info(info: _JSON, definition: bytes | None) -> CustomJobInfo:
    return CustomJobInfo(
        **{key.lower(): info[key] for key in ("Topology", "Owner", "State", "Round", "Joined", "Allowed")},
        id=info["Name"],
        created=datetime.fromisoformat(info["Created"]),
        definition=definition,
    )
