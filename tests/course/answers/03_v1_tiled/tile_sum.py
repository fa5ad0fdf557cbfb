from tests.course.rewriting import edit, parts
from tests.course.workshops import SECOND_BARRIER

EACH_LOADS_ALL = """
    for j in range(x.size):
        total += abs(x[j] - point)
"""

HONEST = [
    parts(  # half tiles, with the barrier before the load and a clamped index
        """
        for t in range((x.size + 31) // 32):
            cuda.syncthreads()
            tile[tx] = x[min(t * 32 + tx % 32, x.size - 1)]
            cuda.syncthreads()
            for j in range(32):
                if t * 32 + j < x.size:
                    total += abs(point - tile[j])
        """,
    ),
]
WRONG = [
    (edit(SECOND_BARRIER, ""), "race"),
    (edit("cuda.syncthreads()  # the tile is whole", "#"), "race"),
    (edit("for j in range(count)", "for j in range(TILE)"), "uninitialised-read"),
    (edit("        cuda.syncthreads()  # the tile", "            cuda.syncthreads()  #"), "divergent-barrier"),
    (edit("range(0, x.size, TILE)", "range(0, x.size - TILE + 1, TILE)"), "tail-dropped"),
    (parts(EACH_LOADS_ALL), "over-budget", "load sectors"),
]
