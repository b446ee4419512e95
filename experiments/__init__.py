"""The experiments that `simfit init` ships."""
