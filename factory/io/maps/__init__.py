"""What every format of equilibrium shares: finding the plasma in a flux map, and making one."""
