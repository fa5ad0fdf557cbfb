"""Types and refusals are Numba's. The recorded verdicts are themselves checked against numba-cuda."""

import itertools
from pathlib import Path

import numba
import pytest

from attn_numba.sim.python import operators, rules
from attn_numba.sim.python.code import Code, Survey
from attn_numba.sim.python.errors import RefusedError
from attn_numba.sim.python.terms import Number
from attn_numba.sim.report import Line
from tests.sim.python.snippets import numba_type, random_snippet, simulated_type

LINES = Path(__file__).with_name("typing_cases.txt").read_text().splitlines()[2:]
CASES = [line.replace("\\n", "\n").split(" | ") for line in LINES]


@pytest.mark.slow
def test_the_simulator_gives_the_recorded_verdicts():
    assert {case[0]: simulated_type(case[0]) for case in CASES} == {case[0]: case[-1] for case in CASES}


def test_it_parts_from_numba_only_to_say_unsupported():
    assert {case[2] for case in CASES if len(case) > 2} == {"unsupported"}


@pytest.mark.numba_cuda
@pytest.mark.slow
@pytest.mark.parametrize("part", range(4))
def test_numba_gives_the_recorded_verdicts(part):
    cases = CASES[part::4]
    assert {case[0]: numba_type(case[0]) for case in cases} == {case[0]: case[1] for case in cases}


@pytest.mark.numba_cuda
@pytest.mark.slow
def test_variables_that_change_type_in_loops():
    snippets = list(map(random_snippet, range(80)))
    assert {text: simulated_type(text) for text in snippets} == {text: numba_type(text) for text in snippets}


@pytest.fixture
def context():
    from numba.cuda.descriptor import cuda_target

    cuda_target.typing_context.refresh()
    return cuda_target.typing_context


def as_numba(dtype):
    return getattr(numba.types, "boolean" if dtype == rules.BOOL else dtype.name)


@pytest.mark.numba_cuda
@pytest.mark.slow
@pytest.mark.parametrize("symbol", operators.BINARY)
def test_every_operator_on_every_pair_of_types(symbol, context):
    code, ours, theirs = Code(Line("", 0), Survey()), {}, {}
    for pair in itertools.product(rules.NUMBERS, repeat=2):
        try:
            ours[pair] = operators.binary(code, symbol, *(Number(dtype, None) for dtype in pair)).dtype.name
        except RefusedError:
            ours[pair] = None
        try:
            theirs[pair] = str(
                context.resolve_function_type(operators.BINARY[symbol][0], tuple(map(as_numba, pair)), {}).return_type
            )
        except Exception:  # a refusal, of whichever class
            theirs[pair] = None
    assert ours == theirs


@pytest.mark.numba_cuda
def test_every_pair_of_types_unifies_alike(context):
    for pair in itertools.product(rules.NUMBERS, repeat=2):
        assert rules.unify(pair).name == str(context.unify_types(*map(as_numba, pair))), pair
