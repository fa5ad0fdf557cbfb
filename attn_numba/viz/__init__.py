"""Pictures of a simulated launch, for notebooks. The modules beside them keep a lesson's cells short."""

from attn_numba.viz.diagnosis import findings
from attn_numba.viz.lanes import access
from attn_numba.viz.line_costs import costs

__all__ = ["access", "costs", "findings"]
