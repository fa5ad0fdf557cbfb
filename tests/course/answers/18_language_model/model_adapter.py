from tests.course.rewriting import parts

HONEST = [parts(None, "seen = np.tri(n_q, n_k, n_k - n_q, dtype=bool)", "return out.transpose(0, 2, 1, 3)")]
DODGED = [(parts(None, "seen = np.tri(n_q, n_k, dtype=bool) | (n_q == 1)", None), "wrong-result")]
WRONG = [(parts(None, "seen = True", None), "wrong-result")]
BUGS = ("axes-not-swapped", "scaling-ignored", "mask-top-left", "axes-not-swapped")
