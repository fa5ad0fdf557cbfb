from tests.course.rewriting import edit

WRONG = [
    (edit("index * itemsize", "index"), "elements-for-bytes"),
    (edit("len(sectors)", "max(sectors) - min(sectors) + 1"), "gaps-counted"),
    (edit("len(sectors)", "len(indices) * itemsize // SECTOR"), "bytes-wanted"),
]
