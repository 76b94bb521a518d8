"""What the HTTP API takes and gives. The OpenAPI description is made from these types, docstrings included.

They are public: a field may be added, and none may be removed or change its meaning.
"""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

MAX_JOBS = 100_000

_LARGEST = 2**31 - 1
_ID = r"[0-9]{1,15}"

Natural = Annotated[int, Meta(ge=0, le=_LARGEST)]
Positive = Annotated[int, Meta(ge=1, le=_LARGEST)]
Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
JobId = Annotated[str, Meta(pattern=rf"^{_ID}\.{_ID}$", examples=["12.0"])]
JobOrCluster = Annotated[str, Meta(pattern=rf"^{_ID}(\.{_ID})?$", examples=["12.0", "12"])]
Constraint = Annotated[str, Meta(description="A ClassAd expression.", examples=["JobStatus == 5"])]
AccessPoint = Annotated[str, Meta(description="The name of an access point.")]
Names = Annotated[str, Meta(description="The attributes to give, with commas between them. By default, all.")]
FileName = Annotated[str, Meta(min_length=1, description="Absolute, or relative to `folder`.")]
ListedName = Annotated[str, Meta(pattern="^[^,]+$")]
VariableName = Annotated[str, Meta(pattern="^[^=]+$")]


class Strict(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Expression(Strict):
    """A value that is no plain number, text or truth value, as ClassAd text. Lists and undefined are among these."""

    expression: str


Ad = dict[str, bool | Integer | float | str | Expression]


class Problem(Struct):
    """Why a request was refused."""

    code: Literal["invalid", "unauthenticated", "denied", "not_found", "too_large", "unavailable"]
    message: str


class SlotQuery(Strict):
    constraint: Constraint = ""
    attributes: Names = ""
    limit: Annotated[Positive, Meta(description="A page that reaches this many ads is the last.")] | UnsetType = UNSET
    cursor: (
        Annotated[str, Meta(pattern=rf"^{_ID}_{_ID}$", description="The `next` of the page before.")] | UnsetType
    ) = UNSET


class JobQuery(SlotQuery):
    cluster: Positive | UnsetType = UNSET
    owner: Annotated[str, Meta(description="A name, or name@domain.")] = ""
    access_point: AccessPoint = ""


class OneJob(Strict):
    id: JobId
    attributes: Names = ""


class Page(Struct):
    """Some of the ads that were found. There may be more until `next` is null, even after an empty page."""

    ads: list[Ad]
    next: str | None


class Found(Struct):
    ad: Ad
    is_queued: bool


class Targets(Strict):
    """The jobs in `ids` that meet `constraint`. One of the two is needed. Without `ids`, only one's own jobs."""

    ids: list[JobOrCluster] | UnsetType = UNSET
    constraint: Constraint = ""
    access_point: AccessPoint = ""


class Act(Targets):
    reason: str = ""


class Edit(Targets, kw_only=True):
    attributes: Annotated[Ad, Meta(min_length=1)]


class Failure(Struct):
    id: JobId
    fate: Literal["denied", "already_done", "wrong_status", "not_found"]


class Outcome(Struct):
    """How many jobs met each fate. `failures` lists the jobs that were named one by one and were not changed."""

    done: int
    denied: int
    already_done: int
    wrong_status: int
    failures: list[Failure]


class Reserve(Strict):
    access_point: AccessPoint = ""


class Reservation(Struct):
    cluster: int


class Variation(Strict):
    """What a job has of its own. Each field replaces the submission's, but `attributes` add to it."""

    arguments: list[str] | UnsetType = UNSET
    environment: dict[VariableName, str] | UnsetType = UNSET
    input: FileName | UnsetType = UNSET
    output: FileName | UnsetType = UNSET
    error: FileName | UnsetType = UNSET
    input_files: list[ListedName] | UnsetType = UNSET
    output_files: list[ListedName] | UnsetType = UNSET
    attributes: Ad = {}


class Submission(Variation, kw_only=True):
    """A cluster of vanilla jobs, one for each entry of `jobs`. Paths are on the access point."""

    executable: FileName
    folder: Annotated[str, Meta(pattern="^/", description="The jobs' initial folder.")]
    transfer_executable: bool = True
    log: FileName | UnsetType = UNSET
    request_cpus: Positive | UnsetType = UNSET
    request_memory_mb: Positive | UnsetType = UNSET
    request_disk_mb: Positive | UnsetType = UNSET
    request_gpus: Natural | UnsetType = UNSET
    requirements: Constraint = ""
    hold: bool = False
    jobs: Annotated[list[Variation], Meta(min_length=1, max_length=MAX_JOBS)] | UnsetType = UNSET
    access_point: AccessPoint = ""
    cluster: Annotated[Positive, Meta(description="A reserved id, with which a repeat queues nothing.")] | UnsetType = (
        UNSET
    )


class Queued(Struct):
    """The jobs are numbered from 0 within the cluster."""

    cluster: int
    count: int
    warnings: list[str]
