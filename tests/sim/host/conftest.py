import pytest

from attn_numba.sim.intercept import intercepted


@pytest.fixture
def simulator():
    with intercepted() as simulator:
        yield simulator


@pytest.fixture(params=["simulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def either(request):
    """What a test with this fixture asserts of the simulator, `pytest -m gpu` asserts of Numba itself."""
    if request.param == "simulator":
        request.getfixturevalue("simulator")
    return request.param
