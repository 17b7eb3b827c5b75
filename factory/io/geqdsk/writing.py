"""Writing a G-EQDSK file."""

from psiforge._src.factory.equilibrium.quantities import Quantities
from psiforge._src.factory.io.geqdsk.sections import to_text
from psiforge._src.factory.io.maps.storing import stored_form


def geqdsk_text(eq: Quantities, cocos: int, grid: tuple[int, int] | None, positive: bool) -> str:
    """The file's content. The arguments are those of `Equilibrium.write_geqdsk`."""
    return to_text(stored_form(eq, cocos, grid, positive))
