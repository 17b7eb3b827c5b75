import pytest

from tests.cluster.site import Site
from tests.machines import require


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require("weed", "curl")
    site = Site(tmp_path_factory.mktemp("site"))
    try:
        site.start()
        yield site
    finally:
        site.shut_down()
