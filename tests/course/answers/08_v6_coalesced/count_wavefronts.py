from tests.course.rewriting import edit

WRONG = [
    (edit("set(words)", "words"), "sharing-forgotten"),
    (edit("max(queues)", "max(queues) - 1"), "conflicts-counted"),
]
