"""What a benchmark found, and the file that keeps it."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from attn_numba.bench import doubts, provenance
from attn_numba.dtypes import ELEMENT_TYPES
from attn_numba.problem import Problem

FORMAT = 1
RECORDED = Path(__file__).parent / "recorded"
PEER_PREFIXES = ("torch-", "sdpa-")
CPU_REFERENCE = "numpy-cpu"
BACKWARD_WORK = 2.5  # five matrix products to the forward pass's two
MEMORY_CEILING = "memory"  # in GB/s; every other ceiling is in TFLOP/s
FEW_QUERIES = 16  # a problem with no more query rows, and more keys than that, is one of decoding
_BESIDES = {  # what a point says that a `Problem` does not, with the defaults
    "kv_start": 0,  # this and the next are the same for every sequence of the batch
    "kv_end": None,
    "layer": None,  # of a model whose own Q, K and V are the inputs
    "gain": 1,  # multiplies the random Q and K
}
_SCORE_BYTES = {"unfused": 4, "sdpa-math": 4, "torch-unfused": None}  # None: as wide as the inputs
CLIMB = tuple(f"v{number}" for number in range(9))
_MULTIPLIES_BY = {  # the ceiling that a version is under. WMMA becomes the same machine instructions as mma.sync
    **dict.fromkeys(("unfused", "fused4x4", "v0", "v1", "v2"), "float32"),
    **dict.fromkeys(("v3", "v4", "v5", "v6", "v7"), "mma.sync"),
    "v8": "wgmma",
}

Status = Literal["ok", "wrong", "failed", "over-budget", "out-of-memory", "unsupported"]


class _Square(NamedTuple):
    shape: tuple[int, ...]  # q's: batch, heads, length, dim
    causal: bool
    dtype: str

    @property
    def problem(self) -> Problem:
        batch, heads, length, dim = self.shape
        return Problem(batch, heads, heads, length, length, dim, self.dtype, dim**-0.5, self.causal)


class Point(_Square):
    """A `Problem` in short: a square one, and then a (name, value) for each field that differs, such as `n_k`.

    It may also hide the keys outside `kv_start` to `kv_end`, and give the inputs a `layer` or a `gain`.
    """

    def __new__(cls, shape: Any, causal: bool = False, dtype: str = "float16", *pairs: Any, **others: Any) -> Self:
        square = vars(_Square(shape, causal, dtype).problem) | _BESIDES
        differing = sorted((name, value) for name, value in (dict(pairs) | others).items() if value != square[name])
        return tuple.__new__(cls, (tuple(shape), causal, dtype, *differing))

    @property
    def others(self) -> dict[str, Any]:
        return dict(self[3:])

    @property
    def problem(self) -> Problem:
        ranged = bool(self.others.keys() & {"kv_start", "kv_end", "ranged"})
        return replace(super().problem, **_known(Problem, self.others | {"ranged": ranged}))

    @property
    def visible_keys(self) -> range:
        """Those that are not hidden as padding."""
        return range(self.problem.n_k)[self.others.get("kv_start") : self.others.get("kv_end")]

    @property
    def unpadded(self) -> "Point":
        """The same problem, on arrays that hold only the visible keys."""
        return self._replace(n_k=len(self.visible_keys), kv_start=0, kv_end=None)

    @property
    def is_decoding(self) -> bool:
        return self.shape[2] <= FEW_QUERIES < self.problem.n_k

    @property
    def cache_bytes(self) -> int:
        """Of the visible keys and their values."""
        return 2 * math.prod(self.unpadded.problem.kv_shape) * ELEMENT_TYPES[self.dtype].bytes

    def cut_to(self, length: int) -> "Point":
        """With no more queries or keys than this."""
        batch, heads, n_q, dim = self.shape
        cut = self._replace(shape=(batch, heads, min(n_q, length), dim), n_k=min(self.problem.n_k, length))
        return cut._replace(kv_start=0, kv_end=length) if self.problem.ranged and length < self.problem.n_k else cut

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Point":
        return cls(
            stored["shape"], **_known(Problem, stored), **{key: stored[key] for key in _BESIDES if key in stored}
        )

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | self.others

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | changes)

    def __repr__(self) -> str:
        return f"Point({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def __str__(self) -> str:
        others = (f"{name}={value}" for name, value in self.others.items())
        return " ".join(["×".join(map(str, self.shape)), *others, self.dtype, *["causal"] * self.causal])

    @property
    def brief(self) -> str:
        return str(self).replace(" float16", "")


@dataclass(frozen=True)
class Row:
    """One kernel at one point. Only a row whose result was right has a time."""

    kernel: str
    point: Point
    status: Status
    note: str = ""
    ms: float | None = None  # the median
    spread: float | None = None  # between the quartiles, as a share of the median
    samples: int = 0
    error: float | None = None
    error_limit: float | None = None
    registers: int | None = None  # a thread; of several kernels, the most
    shared_bytes: int | None = None
    local_bytes: int | None = None
    peak_bytes: int | None = None
    first_outputs: list[float] = field(default_factory=list)
    predicted: bool = False  # by the time model. Only such a row has the fields below
    label: str = ""  # its card and typical error
    limit: str = ""  # this and the rest are of its longest launch
    explanation: str = ""
    occupancy: float | None = None
    waves: float | None = None
    backward: bool = False  # of the backward pass, and not the forward one

    @property
    def flops(self) -> float:
        return self.point.unpadded.problem.flops * (BACKWARD_WORK if self.backward else 1)

    @property
    def tflops(self) -> float | None:
        return self.flops / self.ms / 1e9 if self.ms else None

    @property
    def bytes_moved(self) -> int:
        """Q, K, V, the output and any gradients of them, once each. Scores count only if a kernel stores them."""
        problem, width = self.point.unpadded.problem, ELEMENT_TYPES[self.point.dtype].bytes
        score_bytes = (_SCORE_BYTES[self.kernel] or width) if self.kernel in _SCORE_BYTES else 0
        elements = (4 if self.backward else 2) * (math.prod(problem.q_shape) + math.prod(problem.kv_shape))
        return elements * width + 4 * problem.scores * score_bytes

    @property
    def gbps(self) -> float | None:
        return self.bytes_moved / self.ms / 1e6 if self.ms else None

    @property
    def intensity(self) -> float:
        """Operations a byte."""
        return self.flops / self.bytes_moved

    @property
    def is_peer(self) -> bool:
        return self.kernel.startswith(PEER_PREFIXES)

    @property
    def is_users(self) -> bool:
        """Whether its kernel is a file's."""
        return self.kernel.lower().endswith((".py", ".cu"))


@dataclass
class Run:
    suite: str
    machine: dict[str, Any]  # the GPU, the driver, versions, the date, the command and the kernels' digests
    method: str
    rows: list[Row] = field(default_factory=list)
    recorded: bool = False  # shipped with the package, and not measured on this machine
    stopped: str = ""  # why it is incomplete, if it is
    ceilings: dict[str, float] = field(default_factory=dict)
    predicted: bool = False  # all its rows are, or none
    left_out: str = ""  # the suite's kernels that cannot be predicted, and why
    steps: dict[str, str | None] = field(default_factory=dict)  # of the climb, each with the one that it grows from

    @property
    def backward(self) -> bool:
        return any(row.backward for row in self.rows)

    @property
    def source(self) -> str:
        """Where the figures come from. It goes with every table and chart."""
        if self.predicted:
            return f"Not measured: {self.labels}{provenance.warning(self.stale)}"
        if self.recorded:
            warning = provenance.warning(self.stale)
            return f"Recorded on an {self.machine['gpu']}, not measured on this machine{warning}"
        return f"Measured on this machine's {self.machine['gpu']}"

    @property
    def labels(self) -> str:
        """Of its predictions. There are two if only some of the kernels had a compiler."""
        kernels: dict[str, dict[str, None]] = {}
        for row in self.rows:
            if row.label:
                kernels.setdefault(row.label, {})[row.kernel] = None
        if len(kernels) > 1:
            return "; ".join(f"{', '.join(names)} {label}" for label, names in kernels.items())
        return next(iter(kernels), f"predicted for the {self.machine['gpu']}")

    def heading(self, text: str) -> str:
        """For a table or an axis, which may be copied without the words around it."""
        return f"{text}, predicted" if self.predicted else text

    @property
    def stale(self) -> list[str]:
        """Its kernels that have changed since."""
        return provenance.stale(self.machine, self.kernels, self.backward)

    @property
    def facts(self) -> str:
        machine = self.machine
        versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
        if self.predicted:
            return f"{machine['date']}, {versions}"
        return f"{machine['date']}, driver {machine['driver'] or 'unknown'} (CUDA {machine['driver_cuda']}), {versions}"

    @property
    def ceiling_phrases(self) -> list[str]:
        return [
            f"{name} {value:,.0f} {'GB/s' if name == MEMORY_CEILING else 'TFLOP/s'}"
            for name, value in self.ceilings.items()
        ]

    @property
    def points(self) -> list[Point]:
        return list(dict.fromkeys(row.point for row in self.rows))

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(row.kernel for row in self.rows))

    def at(self, point: Point) -> list[Row]:
        return [row for row in self.rows if row.point == point]

    def ms(self, kernel: str, point: Point) -> float | None:
        return next((row.ms for row in self.at(point) if row.kernel == kernel), None)

    def ratio(self, kernel: str, other: str, point: Point) -> float | None:
        """How many times as fast as `other` a kernel was."""
        mine, theirs = self.ms(kernel, point), self.ms(other, point)
        return theirs / mine if mine and theirs else None

    def noise(self, kernel: str, other: str, point: Point) -> float:
        """Two kernels' spreads together. A ratio of their times that is no further from 1 shows no difference."""
        return sum(row.spread or 0 for row in self.at(point) if row.kernel in (kernel, other))

    def within_noise(self, kernel: str, other: str, point: Point) -> bool:
        ratio, noise = self.ratio(kernel, other, point), self.noise(kernel, other, point)
        return bool(ratio and noise and max(ratio, 1 / ratio) - 1 <= noise)

    def ratios(self, kernel: str, other: str) -> list[float]:
        return [ratio for point in self.points if (ratio := self.ratio(kernel, other, point))]

    def mean_ratio(self, kernel: str, other: str) -> float:
        return statistics.geometric_mean(self.ratios(kernel, other))

    def mean_ms(self, kernel: str) -> float | None:
        """The geometric mean, if it has a time at every point."""
        times = [ms for point in self.points if (ms := self.ms(kernel, point))]
        return statistics.geometric_mean(times) if times and len(times) == len(self.points) else None

    def mean_tflops(self, kernel: str) -> float | None:
        ms = self.mean_ms(kernel)
        return ms and statistics.geometric_mean(row.flops for row in self.only([kernel]).rows) / ms / 1e9

    def before(self, kernel: str) -> str | None:
        """The rung before a rung, or the step before a step."""
        return CLIMB[CLIMB.index(kernel) - 1] if kernel in CLIMB[1:] else self.steps.get(kernel)

    @property
    def lines_of_steps(self) -> list[list[str]]:
        return lines_of(self.steps)

    def speedup(self, row: Row) -> float | None:
        before = self.before(row.kernel)
        return self.ratio(row.kernel, before, row.point) if before else None

    def best_peer(self, point: Point, prefix: str = "") -> Row | None:
        """The fastest of the peers, or of those whose names begin so."""
        timed = (row for row in self.at(point) if row.is_peer and row.ms and row.kernel.startswith(prefix))
        return min(timed, key=lambda row: row.ms or 0, default=None)

    def share_of_best_peer(self, row: Row) -> float | None:
        best = self.best_peer(row.point)
        return best.ms / row.ms if best and best.ms and row.ms else None

    def share_of_copy(self, row: Row) -> float | None:
        """A row's GB/s over those of a plain copy. Reading alone is quicker than copying, so it can pass 1."""
        copy = self.ceilings.get(MEMORY_CEILING)
        return row.gbps / copy if copy and row.gbps else None

    def doubts(self, row: Row) -> list[str]:
        if not (row.ms and row.tflops and row.gbps) or row.kernel == CPU_REFERENCE:
            return []
        raised, problem = doubts.raised(row.ms, row.spread, row.tflops, row.gbps, self.machine), row.point.problem
        if row.kernel.startswith("sdpa-cudnn") and problem.causal and 1 < problem.n_q < problem.n_k:
            raised.append(doubts.MASK_ARRAY)
        return raised

    def ceiling_of(self, kernel: str) -> str | None:
        """The arithmetic ceiling of a kernel's own way of multiplying; where that is not known, the highest."""
        own = _MULTIPLIES_BY.get(kernel)
        if own in self.ceilings:
            return own
        others = self.ceilings.keys() - {MEMORY_CEILING, *["float32"] * bool(own)}  # a T4 has no mma.sync ceiling
        return max(others, key=self.ceilings.__getitem__, default=None)

    def roof(self, row: Row) -> float | None:
        """The most TFLOP/s that a row's own ceiling, and memory at its intensity, allow."""
        name = self.ceiling_of(row.kernel)
        return min(self.ceilings[name], self.ceilings[MEMORY_CEILING] * row.intensity / 1e3) if name else None

    def only(self, kernels: list[str] | None = None, points: list[Point] | None = None) -> "Run":
        kernels, points = kernels or self.kernels, points or self.points
        return replace(self, rows=[row for row in self.rows if row.kernel in kernels and row.point in points])

    def flattened(self, row: Row) -> dict[str, Any]:
        """A row as it is saved, with the figures that follow from it."""
        stored = {"kernel": row.kernel, **row.point._asdict(), **asdict(row)}
        del stored["point"]
        derived = {"speedup": self.speedup(row), "share_of_best_peer": self.share_of_best_peer(row)}
        return {**stored, "tflops": row.tflops, "gbps": row.gbps, **derived, "doubts": self.doubts(row)}

    def to_json(self) -> str:
        head = {"format": FORMAT, **vars(self), "stale": self.stale}
        del head["rows"]
        rows = ",\n".join(json.dumps(self.flattened(row), allow_nan=False) for row in self.rows)
        return f'{json.dumps(head)[:-1]}, "rows": [\n{rows}\n]}}'  # a row to a line, so that files compare well

    @classmethod
    def from_json(cls, text: str | bytes) -> "Run":
        not_a_run = "this is not a run as `attn bench` saves it in JSON"
        try:
            stored = json.loads(text)
            version = stored["format"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ValueError(not_a_run) from None
        if version != FORMAT:
            raise ValueError(f"this run has format {version!r}, and this release reads format {FORMAT}")
        try:
            rows = [Row(point=Point.from_json(row), **_known(Row, row)) for row in stored["rows"]]
            run = replace(cls(**_known(cls, stored)), rows=rows)
            # Whatever is missing or of the wrong type shows here, and not half-way through a table.
            _ = run.source, run.facts, run.stale, run.lines_of_steps, list(map(str, run.points))
            _ = [(row.kernel + row.status + row.limit, row.tflops, run.doubts(row)) for row in rows]
            if any(row.predicted != run.predicted for row in rows):
                raise ValueError("it mixes predictions with measurements")
        except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"{not_a_run} ({type(error).__name__}: {error})") from None
        return run


def deterministic(version: str) -> str:
    """The name of a backward pass's rows with `deterministic=True`."""
    return f"{version} deterministic"


def folded(peer: str) -> str:
    """The name of a peer's rows when the heads of a group are given to it as more query rows of one head."""
    return f"{peer} folded"


def lines_of(steps: dict[str, str | None]) -> list[list[str]]:
    """The climb's unbroken lines, from each step and the one that it grows from."""
    lines: list[list[str]] = []
    for name, after in steps.items():
        if line := next((line for line in lines if after in line), None):
            line.append(name)
        else:
            lines.append([name])
    return lines


def _known(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    return {field.name: stored[field.name] for field in fields(kind) if field.name in stored}


class Change(NamedTuple):
    """One kernel at one point, in two runs."""

    kernel: str
    point: Point
    before: Row | None
    after: Row | None

    @property
    def speedup(self) -> float | None:
        """None between a prediction and a measurement, whose ratio is as much the model's error."""
        if self.before and self.after and self.before.predicted != self.after.predicted:
            return None
        before, after = (row.ms if row else None for row in (self.before, self.after))
        return before / after if before and after else None

    @property
    def within_noise(self) -> bool:
        """The two spreads together cover the difference. A prediction has no noise."""
        if self.before and self.before.predicted:
            return False
        return abs((self.speedup or 1) - 1) <= sum(row.spread or 0 for row in (self.before, self.after) if row)


def changes(before: Run, after: Run) -> list[Change]:
    old, new = ({(row.kernel, row.point): row for row in run.rows} for run in (before, after))
    return [Change(*key, old.get(key), new.get(key)) for key in old | new]


def recorded(suite: str) -> Run:
    """The run of a suite that ships with the package: the output of `attn bench --suite NAME --json`, as it came."""
    return replace(Run.from_json((RECORDED / f"{suite}.json").read_bytes()), recorded=True)
