"""A seventh architecture, from the package beside this file, compared with the shipped model."""

from mypackage import Net

import psiforge as pf

data = pf.generate("iid", 2_000)
trained = pf.train(Net, data, epochs=20)
report = pf.compare([trained["uri"], "wide"], data)

for model in report["models"]:
    (score,) = model["scores"].values()
    print(f"{model['label']}: {score['rel_l2']['mean']:.3%}")
print(f"See {report['path']}.")
