"""An ITER-like and a STEP-like operating point, each from one call to `solve`.

The profiles are only shapes. The targets set the size of the pressure and the current's peaking.
"""

import numpy as np

import psiforge as pf

rho = np.linspace(0, 1, 201)
pedestal = (1 - np.tanh((rho - 0.96) / 0.02)) / 2
edge_current = 1 / np.cosh((rho - 0.96) / 0.02) ** 2

iter_like = pf.solve(
    pf.Case.from_profiles(
        pf.ShapedBoundary(
            6.2, 2.0, elongation=(1.7, 2.0), triangularity=(0.42, 0.55), x_points="lower"
        ),
        pressure=(1 - rho**2) ** 2 + 0.2 * pedestal,
        j_parallel=(1 - rho**2) ** 1.5 + 0.05 + 0.25 * edge_current,
        rho_tor=rho,
        Ip=15e6,
        B0=5.3,
    ),
    targets={"beta_N": 1.8, "q_axis": 1.05},
)

step_like = pf.solve(
    pf.Case.from_profiles(
        pf.ShapedBoundary(
            3.6, 2.0, elongation=2.95, triangularity=0.55, squareness=0.1, x_points="both"
        ),
        pressure=(1 - rho**2) ** 1.5 + 0.1 * pedestal,
        j_parallel=(0.4 + 2 * rho**2) * (1 - rho**2) + 0.05 + 0.5 * edge_current,
        rho_tor=rho,
        Ip=21e6,
        B0=3.2,
    ),
    targets={"beta_N": 4.4, "q_axis": 3.0},
)

print(f"{'':14}{'ITER-like':>12}{'STEP-like':>12}")
for name in ("beta_N", "q_axis", "q_min", "q95", "li3", "beta_p", "stored_energy", "volume"):
    print(f"{name:14}{iter_like.scalars()[name]:12.4g}{step_like.scalars()[name]:12.4g}")
