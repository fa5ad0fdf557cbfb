"""Budgets that hold an answer to its lesson, for the exercises of several lessons.

To ask for an instruction is not enough, since it can be added as decoration. So these close the other routes that the
data could take, and leave open how the right one is used.
"""

from dataclasses import replace

from attn_numba.course.authoring import Budget, Case

_BLOCK_LIMIT = 1024  # threads


def demanding(case: Case, *budgets: Budget) -> Case:
    return replace(case, budgets=(*case.budgets, *budgets))


def a_thread_for_each_element(case: Case) -> Case:
    """Judged where one block cannot hold them all. A grid-stride loop over a few blocks passes too."""
    size, own = case.exact.size, "Give each element a thread of its own, in place of a loop."
    budgets = [
        Budget("storing_threads", own, at_least=64),
        Budget(
            "storing_blocks", f"One block runs on a single multiprocessor, and leaves the rest idle. {own}", at_least=2
        ),
        Budget("storing_threads", "Several threads compute the same element. One is enough.", at_most=2 * size),
    ]
    return demanding(replace(case, thread_each=True), *budgets * (size > _BLOCK_LIMIT))


def side_by_side(results: int, what: str) -> Budget:
    return Budget("storing_threads", f"Give each {what} a thread of its own.", at_least=results // 2)


def no_stored_scores() -> Budget:
    """For a case of 200 keys, and with too many scores for a block's shared memory."""
    why = "A local array that holds a whole row of scores is the matrix again, and a long row would not fit."
    return Budget("local_bytes", why, at_most=768)


def through_registers(results: int) -> list[Budget]:
    """Lanes can combine their values only by shuffles, on the way to so many float32 results."""
    why = "The lanes of a warp can read each other's registers, with {}."
    return [
        Budget("shuffles", "Combine the lanes' values with cuda.shfl_xor_sync.", at_least=1),
        Budget("barriers", why.format("no barrier"), at_most=0),
        Budget("atomics", why.format("no atomic"), at_most=0),
        Budget("global_store_bytes", "Only finished results need to be stored.", at_most=2 * 4 * results),
    ]


def no_shared_memory() -> Budget:
    why = "The lanes of a warp can read each other's registers, with no shared memory."
    return Budget("shared_load_requests", why, at_most=0)


def copied_together(elements: int, what: str) -> Budget:
    """For a copy of so many elements, shared out among the threads in any way."""
    return Budget("global_load_requests", f"Share out the copying of {what} among the threads.", at_most=elements // 8)


def no_scalar_product(terms: int) -> Budget:
    """For a matrix product of so many terms. It leaves room to scale, add or compare each tile that is made."""
    return Budget("arithmetic", "Leave the products to the tensor cores, and use what they give.", at_most=terms // 4)


def small_tiles(at_most: int, what: str) -> Budget:
    why = f"Bring {what} through the same shared memory again and again. All of a long input would not fit."
    return Budget("shared_bytes", why, at_most=at_most)
