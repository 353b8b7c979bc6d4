"""Training: data, the loop, and export. Needs PyTorch, but not GNU Radio."""
