"""Pictures of a simulated launch, for notebooks. The modules beside them keep a lesson's cells short."""

from attn_numba.viz._pictures.diagnosis import findings
from attn_numba.viz._pictures.lanes import access
from attn_numba.viz._pictures.line_costs import costs

__all__ = ["access", "costs", "findings"]
