"""Ready-made flowgraphs, which the commands run."""
