"""A surrogate for the machine of some G-EQDSK files: python own_machine.py FILE...

These sizes take about a minute. For a better model, leave out all but a count of 20,000.
"""

import sys

import psiforge as pf

files = sys.argv[1:] or sys.exit(__doc__)
data = pf.generate(files, count=2_000, grid=(33, 41), tolerance=1e-3)
trained = pf.train("spectral", data, epochs=40, learning_rate=8e-3, parameters=40_000, workers=1)
deployed = pf.deploy(trained["uri"], "torchscript")
report = pf.validate(files, trained["uri"])

print(f"Registered as {trained['uri']}, and deployed to {deployed.artifact}.")
print("Open that with torch.jit._serialization.load, which up to torch 2.15 is torch.jit.load.")
print(f"It is {report['surrogate_vs_solver']['max']:.2%} from the solver. See {report['path']}.")
