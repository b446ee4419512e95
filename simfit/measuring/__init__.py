"""`simfit.measure` and `simfit measure`: images in, a table and a gallery out."""
