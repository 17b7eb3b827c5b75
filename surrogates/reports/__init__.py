"""Reports that set trained models beside each other, their data and the paper."""
