from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout. Tests that use it skip without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "surveys").is_dir():
        pytest.skip("no outside data beside the checkout")
    return folder
