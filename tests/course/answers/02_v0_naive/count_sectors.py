from tests.course.rewriting import edit, parts

CHANGES = """
    sectors = [index * itemsize // SECTOR for index in indices]
    return 1 + sum(a != b for a, b in zip(sectors, sectors[1:]))
"""

HONEST = [parts("return sum(any(s * 32 <= i * itemsize < s * 32 + 32 for i in indices) for s in range(1000))")]
DODGED = [(parts(CHANGES), "wrong-result")]
WRONG = [
    (edit("index * itemsize", "index"), "elements-for-bytes"),
    (edit("len(sectors)", "max(sectors) - min(sectors) + 1"), "gaps-counted"),
    (edit("len(sectors)", "len(indices) * itemsize // SECTOR"), "bytes-wanted"),
]
