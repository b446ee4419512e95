"""How statistics change with depth, resolution and redshift."""
