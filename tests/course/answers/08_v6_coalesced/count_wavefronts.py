from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # serve one word of each bank, until none is left
        """
        left, passes = set(words), 0
        while left:
            left, passes = left - set({word % BANKS: word for word in left}.values()), passes + 1
        return passes
        """,
    ),
]
DODGED = [(parts("return -(-len(set(words)) // len({word % BANKS for word in words}))"), "wrong-result")]
WRONG = [
    (edit("set(words)", "words"), "sharing-forgotten"),
    (edit("max(queues)", "max(queues) - 1"), "conflicts-counted"),
]
