from tests.course.rewriting import edit

WRONG = [
    (edit("scale * (q @ k.T)", "q @ k.T"), "scale-forgotten"),
    (edit("np.tri(len(q), ", "np.tri(len(q), k=1, "), "mask-off-by-one"),
    (edit("np.tri(len(q), ", "np.tri(len(q), k=-1, "), "mask-off-by-one"),
    (edit("np.where(seen, scores, -np.inf)", "scores"), "mask-missing"),
    (edit("np.where(seen, scores, -np.inf)", "scores * seen"), "finite-mask"),
    (edit("scores, -np.inf)", "scores, -1e4)"), "finite-mask"),
    (edit(" - scores.max(axis=1, keepdims=True)", ""), "maximum-not-subtracted"),
]
