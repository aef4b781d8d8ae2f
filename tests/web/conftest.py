import pytest


@pytest.fixture
def served(tmp_path):
    """The address of a new app, and its workspace."""
    pytest.importorskip("flask")
    from tercel.web.server import serving

    with serving(tmp_path / "results") as started:
        yield started
