from tests.course.rewriting import edit, parts

HONEST = [
    parts(
        """
        cache = 4e-9 * layers * kv_heads * dim * n_k * batch
        ms = (2e-9 * parameters + cache) / gbps * 1e3
        return [cache, ms, 1e3 * batch / ms]
        """
    )
]
DODGED = [(edit("2 * parameters + cache_bytes", "cache_bytes"), "parameters-forgotten")]
WRONG = [
    (edit("batch * kv_heads", "batch * heads"), "query-heads"),
    (edit("2 * layers", "layers"), "half-the-cache"),
    (edit("(2 * parameters", "(2 * batch * parameters"), "parameters-not-shared"),
    (edit("batch / seconds", "1 / seconds"), "steps-not-tokens"),
]
