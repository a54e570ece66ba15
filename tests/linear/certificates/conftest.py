import pytest

from mirsolve.linear.certificates.box_search import CertifyingBoxSearch
from mirsolve.linear.certificates.prover import Prover

ALL_SEARCHES = Prover._searches


@pytest.fixture
def only(monkeypatch):
    """Call it with "boxes" or "primaries", and only that certifying search runs."""

    def choose(search):
        def searches(*arguments):
            return [
                pair
                for pair in ALL_SEARCHES(*arguments)
                if isinstance(pair[0], CertifyingBoxSearch) == (search == "boxes")
            ]

        monkeypatch.setattr(Prover, "_searches", searches)

    return choose


@pytest.fixture
def path(tmp_path):
    return tmp_path / "proof.cert"
