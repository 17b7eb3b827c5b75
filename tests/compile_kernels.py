"""Fill numba's cache, so that the tests' processes do not each compile the solvers at once."""

import psiforge as pf
from psiforge._src.factory.dataset.space import Space
from tests.plasmas import single_null

for space in ("iid", "shapes"):
    pf.solve_many(Space.load(space).draw(2, 0)).scalars()
pf.solve(single_null()).profiles()
pf.solve(Space.load("iid").draw(1, 0)[0]).profiles()
free = pf.solve(pf.FreeBoundaryCase.example())
pf.solve_inverse(free.case.machine, free.fixed_case).signals()
pf.reconstruct(free.signals())
