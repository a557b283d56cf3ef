import pytest

from nram_bench.evaluation import test_sets


@pytest.fixture(params=["sample", pytest.param("whole", marks=pytest.mark.full)])
def test_set_size(request, monkeypatch):
    """The default run scores reference programs at every size, but on a fifth as many examples."""
    if request.param == "sample":
        monkeypatch.setattr(test_sets, "EXAMPLES", test_sets.EXAMPLES // 5)
        monkeypatch.setattr(test_sets, "ROBUST_EXAMPLES", test_sets.ROBUST_EXAMPLES // 5)
