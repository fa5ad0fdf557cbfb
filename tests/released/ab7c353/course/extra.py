from attn_numba.course.authoring import Budget, Lesson, Mistake, kernel_case, normal, running_sum

lesson = Lesson("13_extra")


@lesson.exercise("build", "Add up each row", lines=6, hints=["Keep the sum in a variable, and store it once."])
def row_totals(rng):
    short = Mistake("last-column-dropped", "The last column is missing.", lambda x: x[:, :-1].sum(axis=1))
    for rows, columns in [(8, 5), (1, 3), (129, 7)]:
        once = Budget("global_store_requests", "Store each total once.", at_most=(rows + 31) // 32)
        inputs = {"x": normal(rng, rows, columns)}
        yield kernel_case(f"{rows} by {columns}", running_sum, inputs, budgets=[once], mistakes=[short])
