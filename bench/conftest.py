"""Run the benchmarks in several passes, and pool each one's rounds.

Even CPU time rises while another program shares the core's caches, and such a spell lasts for seconds. One benchmark's
rounds in a row could all fall within it. Spread over the whole run, some of them do not.
"""

import pytest

PASSES = 10


def pytest_generate_tests(metafunc):
    later = range(1, 1 if metafunc.config.getoption("benchmark_disable") else PASSES)
    passes = [pytest.param(0, id=pytest.HIDDEN_PARAM), *(pytest.param(k, id=f"pass{k}") for k in later)]
    metafunc.parametrize("pass_number", passes, scope="module")  # With this scope, pytest goes pass by pass.


@pytest.fixture(scope="session")
def first_passes():
    return {}


@pytest.fixture(autouse=True)
def pooled_rounds(request, benchmark, pass_number, first_passes):
    yield
    if benchmark.stats is None:
        return
    benchmark.params.pop("pass_number")
    first = first_passes.setdefault((request.function, *map(repr, benchmark.params.values())), benchmark.stats)
    if first is not benchmark.stats:
        first.stats.data += benchmark.stats.stats.data
        request.config._benchmarksession.benchmarks.remove(benchmark.stats)
