"""The record of one run. A later release must open every record that an earlier one wrote."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nram_bench.evaluation.scores import Scores

FORMAT = 2
EXTERNAL = "external"  # The method of whatever was trained elsewhere.

Outcome = Literal["target", "done", "stuck", "budget", "stopped", "failed"]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Curve(_Part):
    """An entry for each validation that follows a logged loss or is the attempt's best, thinned if many."""

    updates: list[int] = []  # Counted from the attempt's start.
    loss: list[float] = []  # As the method last logged it.
    level: list[int] = []
    error: list[float] = []  # On validation.


class Attempt(_Part):
    """One attempt, or in a run of very many, the sum of several with the best of their errors."""

    count: int = 1  # How many attempts it stands for.
    outcome: Outcome = "budget"
    updates: int = 0
    examples: int = 0
    candidates: int = 0  # Programs that the method tried.
    counters: dict[str, int | float] = {}  # Whatever else the method counts.
    validations: int = 0
    offers: int = 0  # Those that replaced the run's offer.
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validation: list[float] = []  # The best model's error on each validation set in turn.
    curve: Curve = Field(default_factory=Curve)


class Provenance(_Part):
    versions: dict[str, str]
    system: str
    cpu: str
    threads: int
    device: str
    accelerator: str | None = None  # The GPU's name, if the device is one.
    dtype: str
    mode: str
    path: str | None = None  # Which gradient code ran: "shared", or an override's name.
    finished: str  # UTC, in ISO 8601.


class Record(Scores):
    format: int = FORMAT
    protocol: int
    key: str  # Equal for two records of the same run.
    task: str
    backend: str
    seed: int
    recipe: dict[str, Any]  # Plain values, so that a record outlives changes to the recipe's schema.
    # By full key, the settings that could not apply. `recipe` has what did.
    asked_settings: dict[str, Any] = Field(default_factory=dict)
    recipe_key: str
    method: str  # "external" for a model trained elsewhere.
    # See identity.py. The earliest records have none of these.
    task_key: str | None = None
    method_key: str | None = None
    backend_key: str | None = None
    start_key: str | None = None  # A hash of the model that it started from. None for a run from scratch.
    start_task: str | None = None  # The task that that model names.
    stopped_early: bool = False  # By a callback. Its key is then not the complete run's.
    # What the method declares, so that a report need not import it. See `Method`.
    uses_backend: bool = True
    attempt_limits: dict[str, str] = Field(default_factory=dict)
    schedule_setting: str | None = None  # The setting that lists the choices that attempts draw from.
    saw_description: bool = False  # Whether the method asked for the task's description.
    # Where a task from a file or a function came from: "PATH" or "PATH:function", and its test file.
    # A path is never absolute: it starts from the folder that the run was started in, or is a bare name.
    task_source: str | None = None
    task_test: str | None = None
    files: dict[str, str] = Field(default_factory=dict)  # A hash of each data file that a plug-in read.
    status: Literal["finished", "failed"]
    ended_by: str | None = None  # The limit that ended it, if one did.
    reason: str | None = None
    attempts: int = 0
    updates: int = 0
    examples: int = 0
    candidates: int = 0
    seconds: float = 0.0  # Training, validation and search, failed attempts included.
    cpu_seconds: float = 0.0
    waited_seconds: float = 0.0  # Of `seconds`, those in which none of its processes wanted a processor.
    cost_stated: bool = False  # The seconds are the user's word, and were not measured.
    validations: int = 0
    found_validations: int | None = None  # The run's counts when its model came.
    found_seconds: float | None = None  # Of CPU.
    found_offers: int | None = None  # None unless its model came as an offer.
    compile_seconds: float = 0.0
    test_seconds: float = 0.0
    model: str | None = None  # A path relative to the record.
    model_hash: str | None = None  # That file's SHA-256.
    history: list[Attempt] = Field(default_factory=list)
    provenance: Provenance


class Found(BaseModel):
    """A candidate in one of its three forms, and the run's counts when it came."""

    model_config = ConfigDict(allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")

    model: bytes | None = None  # A model file.
    text: str | None = None
    predictor: bytes | None = Field(default=None, exclude=True)  # A pickle, which is never stored.
    seconds: float | None = None
    validations: int | None = None
    offers: int | None = None


class Progress(BaseModel):
    """A run so far. Between attempts it is all that is needed to carry on, and its JSON is a checkpoint."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    attempts: list[Attempt] = Field(default_factory=list)
    best: Found | None = None  # On validation.
    offer: Found | None = None  # Yet to be validated.
    offer_cost: float = 0.0
    path: str | None = None
    saw_description: bool = False
    files: dict[str, str] = {}
    waited_seconds: float = 0.0
    compile_seconds: float = 0.0
    learnt: bool = False  # No attempt is left to make.
    ended_by: str | None = None
    scores: Scores | None = None  # From the start of the final test, those that are settled.
    test_seconds: float = 0.0
    failure: str | None = None

    @classmethod
    def of_record(cls, record: Record, model: bytes) -> "Progress":
        """Return a finished run as it stood before its final test."""
        best = Found(
            model=model,
            seconds=record.found_seconds,
            validations=record.found_validations,
            offers=record.found_offers,
        )
        kept = record.model_dump(include={"saw_description", "files", "waited_seconds", "ended_by"})
        return cls(attempts=record.history, best=best, path=record.provenance.path, learnt=True, **kept)

    @property
    def stopped(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].outcome == "stopped"

    @property
    def has_passed(self) -> bool:
        return any(attempt.validation and not any(attempt.validation) for attempt in self.attempts)

    @property
    def can_resume(self) -> bool:
        """Whether it may be a checkpoint, which holds no code and belongs to the complete run."""
        has_predictor = any(found and found.predictor for found in (self.best, self.offer))
        return not has_predictor and not self.stopped

    def total(self, counter: str) -> Any:
        return sum(getattr(attempt, counter) for attempt in self.attempts)
