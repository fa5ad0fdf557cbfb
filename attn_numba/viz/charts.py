"""Charts of benchmark runs."""

from matplotlib.figure import Figure

from attn_numba.bench import Run
from attn_numba.bench.suites import suite_of
from attn_numba.viz._charts import by_suite


def chart(run: Run) -> Figure:
    return getattr(by_suite, suite_of(run).chart)(run)
