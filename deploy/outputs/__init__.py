"""The numbers that a controller needs, as further nodes of a model's graph.

They follow from the network's flux map, in a fixed number of steps and with no training of their
own. So every model has them, and every target the same ones. They stand beside
`factory/equilibrium`, which is more exact, branches on its data, and takes a hundred times as long.
"""
