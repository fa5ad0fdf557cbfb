"""fair_timer: find four faults in a timing function.

It should return the time of one launch of a kernel, in milliseconds: a typical launch, of a kernel that is already
compiled, and that does not find its inputs waiting in the cache. The checker hands it a pretend GPU, so that it runs
anywhere, and that GPU behaves as real ones do:

    gpu.launch()         queue the kernel, and return at once; the first launch also compiles it
    gpu.flush_cache()    queue work that empties the L2 cache, which takes time too, and return at once
    gpu.synchronize()    wait until everything queued is done
    gpu.clock()          the time on the host, in milliseconds

Now and then another program gets in the way, and one launch takes far longer than the rest. Any fair method passes, as
long as the first launch has no say in the result.

About 5 lines to change. Check it with: attn check fair_timer
"""

import statistics

REPEATS = 15


def fair_timer(gpu):
    times = []
    for _ in range(REPEATS):
        start = gpu.clock()
        gpu.launch()
        times.append(gpu.clock() - start)
    return statistics.mean(times)
