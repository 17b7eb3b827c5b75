"""How a case is shown to a network, and how the network's output becomes ψ."""
