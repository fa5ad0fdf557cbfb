from tests.course.rewriting import edit, parts

HONEST = [
    edit("scores, -np.inf)", "scores, -1e30)"),
    parts(  # a row at a time, with no mask at all
        """
        weights = np.zeros((len(q), len(q)))
        for i in range(len(q)):
            scores = k[: i + 1] @ (scale * q[i])
            terms = np.exp(scores - max(scores))
            weights[i, : i + 1] = terms / sum(terms)
        return weights
        """,
    ),
]
DODGED = [(edit("scores, -np.inf)", "scores, -1e4)"), "finite-mask")]
WRONG = [
    (edit("scale * (q @ k.T)", "q @ k.T"), "scale-forgotten"),
    (edit("np.tri(len(q), ", "np.tri(len(q), k=1, "), "mask-off-by-one"),
    (edit("np.tri(len(q), ", "np.tri(len(q), k=-1, "), "mask-off-by-one"),
    (edit("np.where(seen, scores, -np.inf)", "scores"), "mask-missing"),
    (edit("np.where(seen, scores, -np.inf)", "scores * seen"), "finite-mask"),
    (edit(" - scores.max(axis=1, keepdims=True)", ""), "maximum-not-subtracted"),
]
