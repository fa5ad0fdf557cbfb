"""What a benchmark found, and the file that keeps it."""

import json
import statistics
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from attn_numba.problem import Problem

FORMAT = 1
RECORDED = Path(__file__).parent / "recorded"
PEER_PREFIXES = ("torch-", "sdpa-")
CLIMB = tuple(f"v{number}" for number in range(9))

Status = Literal["ok", "wrong", "over-budget", "out-of-memory", "unsupported"]


class Point(NamedTuple):
    """One problem to time."""

    shape: tuple[int, int, int, int]  # batch, heads, length, dim
    causal: bool = False
    dtype: str = "float16"

    @property
    def problem(self) -> Problem:
        batch, heads, length, dim = self.shape
        return Problem(batch, heads, heads, length, length, dim, self.dtype, dim**-0.5, self.causal)

    def __str__(self) -> str:
        return f"{'×'.join(map(str, self.shape))} {self.dtype}{' causal' if self.causal else ''}"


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

    @property
    def tflops(self) -> float | None:
        return self.point.problem.flops / self.ms / 1e9 if self.ms else None

    @property
    def is_peer(self) -> bool:
        return self.kernel.startswith(PEER_PREFIXES)


@dataclass(frozen=True)
class Run:
    suite: str
    machine: dict[str, Any]  # the GPU, the driver, versions, the date and the command
    method: str
    rows: list[Row] = field(default_factory=list)
    recorded: bool = False  # shipped with the package, and not measured on this machine

    @property
    def source(self) -> str:
        """Where the figures come from. It goes with every table and chart."""
        if self.recorded:
            return f"Recorded on an {self.machine['gpu']}, not measured on this machine"
        return f"Measured on this machine's {self.machine['gpu']}"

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

    def ratios(self, kernel: str, other: str) -> list[float]:
        return [ratio for point in self.points if (ratio := self.ratio(kernel, other, point))]

    def mean_ratio(self, kernel: str, other: str) -> float:
        return statistics.geometric_mean(self.ratios(kernel, other))

    def speedup(self, row: Row) -> float | None:
        """Over the rung before."""
        if row.kernel not in CLIMB[1:]:
            return None
        return self.ratio(row.kernel, CLIMB[CLIMB.index(row.kernel) - 1], row.point)

    def share_of_best_peer(self, row: Row) -> float | None:
        best = min((other.ms for other in self.at(row.point) if other.is_peer and other.ms), default=None)
        return best / row.ms if best and row.ms else None

    def only(self, kernels: list[str] | None = None, points: list[Point] | None = None) -> "Run":
        rows = [
            row for row in self.rows if row.kernel in (kernels or self.kernels) and row.point in (points or self.points)
        ]
        return replace(self, rows=rows)

    def to_json(self) -> str:
        def flat(row: Row) -> dict[str, Any]:
            derived = {
                "tflops": row.tflops,
                "speedup": self.speedup(row),
                "share_of_best_peer": self.share_of_best_peer(row),
            }
            stored = asdict(row)
            del stored["point"]
            return {"kernel": row.kernel, **row.point._asdict(), **stored, **derived}

        head = {
            "format": FORMAT,
            "suite": self.suite,
            "recorded": self.recorded,
            "machine": self.machine,
            "method": self.method,
        }
        rows = ",\n".join(json.dumps(flat(row), allow_nan=False) for row in self.rows)
        return f'{json.dumps(head)[:-1]}, "rows": [\n{rows}\n]}}'  # a row to a line, so that files compare well

    @classmethod
    def from_json(cls, text: str | bytes) -> "Run":
        stored = json.loads(text)
        if stored.get("format") != FORMAT:
            raise ValueError(f"this run has format {stored.get('format')!r}, and this release reads format {FORMAT}")
        names = {field.name for field in fields(Row)}
        rows = [
            Row(
                point=Point(tuple(row["shape"]), row["causal"], row["dtype"]),
                **{name: row[name] for name in names & row.keys()},
            )
            for row in stored["rows"]
        ]
        return cls(stored["suite"], stored["machine"], stored["method"], rows, stored["recorded"])


def recorded(suite: str) -> Run:
    """The run of a suite that ships with the package: the output of `attn bench --suite NAME --json`, as it came."""
    return replace(Run.from_json((RECORDED / f"{suite}.json").read_bytes()), recorded=True)
