"""Writes 0.1 s of made-up sensor signals of the example machine, for control_loop.c.

The plasma sways, the signals have noise, one probe dies half-way, and for 2 ms the digitiser gives
nonsense. Run it as: python discharge.py discharge.csv
"""

import sys
from dataclasses import replace

import numpy as np

import psiforge as pf

PERIOD, SLICES, F_VACUUM = 100e-6, 1000, 3.4
GLITCH = slice(700, 720)

start = replace(pf.FreeBoundaryCase.example(), F_vacuum=F_VACUUM)
machine, time = start.machine, PERIOD * np.arange(SLICES)
cases = [replace(start, Ip=start.Ip * (1 + 0.04 * np.sin(2 * np.pi * 10 * t))) for t in time]
solved = pf.solve_many(cases)
currents = [[case.Ip, *case.currents.values()] for case in cases]
signals = np.c_[currents, solved.signals]

random = np.random.default_rng(0)
signals *= 1 + 0.003 * random.standard_normal(signals.shape)
signals[SLICES // 2 :, -1] = np.nan
signals[GLITCH] *= random.uniform(-2, 2, signals[GLITCH].shape)

names = ["time", "Ip", *machine.circuits, *machine.flux_loops.names, *machine.probes.names]
table = np.c_[time, signals, np.full(SLICES, F_VACUUM)]
np.savetxt(sys.argv[1], table, "%.6g", ",", header=",".join([*names, "F_vacuum"]), comments="")
