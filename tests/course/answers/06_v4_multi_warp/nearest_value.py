from tests.course.rewriting import edit

WRONG = [
    (edit("THREADS = 128", "THREADS = 32"), "over-budget", "load sectors"),
]
BUGS = ("race", "race", "race")
