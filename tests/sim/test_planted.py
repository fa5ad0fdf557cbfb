import pytest

from tests.sim.planted import BUGS

CASES = [pytest.param(bug, id=bug.name, marks=[pytest.mark.nvcc] * (bug.language == "C++")) for bug in BUGS]


@pytest.mark.parametrize("bug", CASES)
def test_a_planted_bug_is_found_once_at_its_lines(bug):
    findings = bug.simulate().findings

    assert [finding.kind for finding in findings] == ([] if bug.kind == "none" else [bug.kind])
    for finding in findings:
        assert "planted_kernels" in finding.file
        assert {finding.line, *(site.line for site in finding.sites)} == bug.lines
        assert all(site.thread is not None for site in finding.sites)
        assert "thread " in finding.message.lower()
    assert bug.simulate().findings == findings
