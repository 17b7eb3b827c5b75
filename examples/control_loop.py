"""A flux map in every cycle of a 10 kHz loop, while the plasma stretches and its current rises."""

import gc
import time

import numpy as np

import psiforge as pf

PERIOD, CYCLES = 100e-6, 10_000

model = pf.load()
row = np.array(
    [[1.25, 0.4, 1.2, 0.3, 1e6, 2, 2, 2, 2]]
)  # R0, a, kappa, delta, Ip, n_p, m_p, n_f, m_f
psi = np.empty((1, *model.grid), np.float32)
midplane = psi[0, :, model.grid[1] // 2]
seconds, held = np.empty(CYCLES), 0

gc.freeze()  # a full collection takes milliseconds, and now has nothing old to look through
model.flux(row, out=psi)  # the first call is slower than the rest
for cycle in range(CYCLES):
    started = time.perf_counter()
    row[0, 2] = 1.2 + 0.8 * cycle / CYCLES  # these would be measurements
    row[0, 4] = np.nan if cycle == 5_000 else 1e6 + 50 * cycle  # and one of them drops out
    if model.flux(row, out=psi).ok[0]:
        R_peak = row[0, 0] + row[0, 1] * (2 * midplane.argmax() / (len(midplane) - 1) - 1)
    else:
        held += 1  # psi is NaN, so the last good value stands
    seconds[cycle] = time.perf_counter() - started
    while time.perf_counter() < started + PERIOD:
        pass

print(f"The flux ends with its peak at R = {R_peak:.3f} m. Cycles held: {held}.")
print(f"A cycle took {1e6 * np.median(seconds):.0f} µs, and {(seconds > PERIOD).sum()} overran.")
