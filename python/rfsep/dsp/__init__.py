"""Signal processing that the other packages share. Frequencies are in cycles a sample."""
