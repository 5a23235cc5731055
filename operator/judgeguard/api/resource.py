"""What the kinds have in common: metadata, conditions, and how each is listed by kubectl."""

from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from judgeguard.api.base import Json, Model, Name, Spec
from judgeguard.api.names import API_VERSION, RERUN_ANNOTATION

# Names go into label values.
MAX_NAME = 63
State = Literal["Ready", "Reconciling", "Stalled"]


class Metadata(Model):
    name: Name
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: str | None = None
    labels: dict[str, str] = Field(default={})
    annotations: dict[str, str] = Field(default={})


class Condition(Model):
    type: str = Field(description="What the condition is about, such as Ready, Reconciling or Stalled.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="Why, as one word for programs.")
    message: str = Field(description="Why, and what to do next.")
    last_transition_time: str = Field(description="When the status last changed.")
    observed_generation: int = Field(description="The generation that the condition describes.")

    @property
    def is_warning(self) -> bool:
        """Bad news from one of the conditions that stand beside kstatus's three."""
        if self.type in ("Drifted", "BudgetExhausted", "Suspended"):
            return self.status == "True" or self.reason == "BudgetNearlySpent"
        return self.type not in ("Ready", "Reconciling", "Stalled") and self.status != "True"


class Health(NamedTuple):
    """`Reconciling` ends by itself or when something arrives; `Stalled` needs someone to change something."""

    state: State
    reason: str
    message: str


class Finding(NamedTuple):
    """What becomes a condition."""

    type: str
    holds: bool
    reason: str
    message: str


NOT_OBSERVED = Health(
    "Reconciling",
    "NotObserved",
    "The operator has not seen this version yet. If that lasts, check that its pods are running.",
)


class Status(Model):
    # kstatus calls an object with no status healthy; -1 keeps it in progress until the operator has seen it.
    observed_generation: int = Field(default=-1, description="The generation that this status describes.")
    conditions: list[Condition] = Field(default=[], description="Conditions, as kstatus reads them.")

    def condition(self, type: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type), None)

    def describes(self, metadata: Metadata) -> bool:
        return self.observed_generation == metadata.generation

    def health(self, of: Metadata | None = None) -> Health:
        """What the conditions say. Given the object's metadata, only if they speak of its present spec."""
        ready = self.condition("Ready")
        if ready is None or (of and not self.describes(of)):
            return NOT_OBSERVED
        if ready.status == "True":
            return Health("Ready", ready.reason, ready.message)
        return Health("Stalled" if self.condition("Stalled") else "Reconciling", ready.reason, ready.message)


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    wide: bool = False


READY = Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
REASON = Column("Reason", '.status.conditions[?(@.type=="Ready")].reason')
MESSAGE = Column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True)


class Resource(Spec):
    plural: ClassVar[str]
    short_name: ClassVar[str]
    namespaced: ClassVar[bool] = True
    # It comes by the thousand and few may read it, so `kubectl get judgeguard` leaves it out. It stores no defaults.
    bookkeeping: ClassVar[bool] = False
    max_name: ClassVar[int] = MAX_NAME
    columns: ClassVar[list[Column]]

    api_version: Literal["judgeguard.dev/v1alpha1"] = "judgeguard.dev/v1alpha1"
    kind: str
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def rerun(self) -> str:
        return self.metadata.annotations.get(RERUN_ANNOTATION, "")

    def owner_reference(self) -> Json:
        return {
            "apiVersion": API_VERSION,
            "kind": self.kind,
            "name": self.name,
            "uid": self.metadata.uid,
            "controller": True,
        }
