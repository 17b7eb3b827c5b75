"""What a study's file may hold. docs/studies.md describes the keys."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from psiforge._base.checks import as_whole, check_keys, check_order, ends_of, values_of
from psiforge._base.validation import Number, must, whole
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.rows import MOST_CASES
from psiforge._src.surrogates.models import architecture_name
from psiforge._src.surrogates.tasks import DEFAULT_TASK, find_task
from psiforge._src.surrogates.training.recipe import (
    BatchSize,
    Budget,
    EncodingName,
    LearningRate,
    OptimiserName,
    Seed,
)
from psiforge._src.tune.rounds import MOST_ROUNDS

MOST_TRIALS = 10_000

_FEWEST_CASES, _MOST_WORKERS = 16, 1024


def _as_list(given: Any, info: ValidationInfo) -> list[Any]:
    return values_of(str(info.field_name), given)


def _two_ends(values: list[Any], info: ValidationInfo) -> list[Any]:
    ends = ends_of(str(info.field_name), values)
    check_order(str(info.field_name), *ends)
    return ends


def _share_or_count(gpus: float) -> float:
    if not (gpus == 0 or 0.01 <= gpus <= 1 or (gpus > 1 and gpus.is_integer())):
        raise ValueError
    return gpus


# In both of these, a single value stands for a list of one.
type Choices[Value] = Annotated[
    list[Value], BeforeValidator(_as_list), AfterValidator(lambda each: list(dict.fromkeys(each)))
]
type Interval[Value] = Annotated[list[Value], BeforeValidator(_as_list), AfterValidator(_two_ends)]

Gpus = Annotated[
    Number,
    Field(le=_MOST_WORKERS),
    AfterValidator(_share_or_count),
    must(f"be 0, a share of one GPU from 0.01 up, or a whole number up to {_MOST_WORKERS:,}"),
]


class _Section(BaseModel):
    """A table of the file. An unknown key is refused, with the nearest known one as a hint."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            fields = cls.model_fields
            check_keys(given, fields, [name for name in fields if fields[name].is_required()])
        return given


class DatasetSection(_Section):
    """The settings of a dataset that is to be generated. The study supplies those left out."""

    space: str | None = None
    count: Annotated[int, *whole(1, MOST_CASES)] | None = None
    seed: Seed | None = None
    grid: Any = None  # the solver's settings check these two
    tolerance: Any = None


def _folder_or_section(given: Any) -> DatasetSection | str | Dataset:
    if isinstance(given, dict):
        return DatasetSection.model_validate(given)
    if not isinstance(given, str | Dataset):
        raise ValueError(
            'must be a dataset\'s folder, or a table such as {space = "iid", count = 10000}'
        )
    return given


GivenDataset = Annotated[DatasetSection | str | Dataset, PlainValidator(_folder_or_section)]


class RangesSection(_Section):
    """The order of these keys enters the name of a study's default folder."""

    learning_rate: Interval[LearningRate] = [2e-3, 3e-2]
    batch_size: Interval[BatchSize] = [64, 128]
    encoding: Choices[EncodingName] = []  # by default, the first that the data's problem takes
    optimiser: Choices[OptimiserName] = ["soap"]
    parameters: Interval[Budget] = []


def _is_table(given: Any) -> Any:
    if not isinstance(given, dict):
        raise ValueError("must be a table, with learning_rate = [1e-3, 1e-2]")
    return given


class StudyFile(_Section):
    """Each key by itself. `Study` checks them against each other, and against the data."""

    base: str | None = None
    kind: Literal["scaling", "search"] = "scaling"
    task: Annotated[str, BeforeValidator(lambda name: find_task(name).name)] = DEFAULT_TASK.name
    architectures: Choices[Annotated[str, BeforeValidator(architecture_name)]]
    cases: Choices[Annotated[int, *whole(_FEWEST_CASES, MOST_CASES)]] = []
    parameters: Choices[Budget] = []
    fixed_parameters: Budget | None = None
    trials: Annotated[int, *whole(1, MOST_TRIALS)] = 3
    samples: Annotated[Any, BeforeValidator(as_whole)] = 240_000  # its range depends on the data
    rounds: Annotated[int, *whole(1, MOST_ROUNDS)] = 1
    seeds: Annotated[int, *whole(1, 100)] = 1
    ranges: Annotated[RangesSection, BeforeValidator(_is_table)] = RangesSection()
    data: GivenDataset = DatasetSection()
    ood: GivenDataset = DatasetSection()
    workers: Annotated[int, *whole(1, _MOST_WORKERS)] | None = None
    gpus: Gpus | None = None
