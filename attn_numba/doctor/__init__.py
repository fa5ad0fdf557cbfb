"""Why the workshop does not run here: `examine` gathers facts, and `diagnose` turns them into advice."""

from attn_numba.doctor.diagnosis import Check, diagnose
from attn_numba.doctor.machine import MachineFacts, examine
