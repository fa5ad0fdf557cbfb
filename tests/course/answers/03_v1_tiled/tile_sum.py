from tests.course.rewriting import edit, parts
from tests.course.workshops import SECOND_BARRIER

EACH_LOADS_ALL = """
    for j in range(x.size):
        total += abs(x[j] - point)
"""
ALL_AT_ONCE = """
    whole = cuda.shared.array(2048, float32)
    for j in range(tx, x.size, TILE):
        whole[j] = x[j]
    cuda.syncthreads()
    for j in range(x.size):
        total += abs(whole[j] - point)
"""
BY_SHUFFLES = """
    for start in range(0, x.size, 32):
        cuda.syncthreads()
        mine = x[min(start + tx % 32, x.size - 1)]
        for j in range(min(32, x.size - start)):
            total += abs(cuda.shfl_sync(0xFFFFFFFF, mine, j) - point)
"""
A_TILE_FOR_EACH_WARP = """
    for start in range(0, x.size, 32):
        tile[tx] = x[min(start + tx % 32, x.size - 1)]
        cuda.syncwarp()
        for j in range(min(32, x.size - start)):
            total += abs(tile[tx // 32 * 32 + j] - point)
        cuda.syncwarp()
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
    edit("TILE = 64", "TILE = 1024"),
]
DODGED = [
    (edit("abs(tile[j] - point)", "abs(x[start + j] - point)"), "over-budget", "load sectors"),
    (parts(ALL_AT_ONCE), "over-budget", "would not fit"),
    (parts(BY_SHUFFLES), "over-budget", "shuffles"),
    (parts(A_TILE_FOR_EACH_WARP), "over-budget", "The whole block shares each tile"),
]
WRONG = [
    (edit(SECOND_BARRIER, ""), "race"),
    (edit("cuda.syncthreads()  # the tile is whole", "#"), "race"),
    (edit("for j in range(count)", "for j in range(TILE)"), "uninitialised-read"),
    (edit("        cuda.syncthreads()  # the tile", "            cuda.syncthreads()  #"), "divergent-barrier"),
    (edit("range(0, x.size, TILE)", "range(0, x.size - TILE + 1, TILE)"), "tail-dropped"),
    (parts(EACH_LOADS_ALL), "over-budget", "load sectors"),
    (edit("tile[j] - point", "tile[j] - points[min(i, points.size - 1)]"), "over-budget", "the variable `point`"),
]
