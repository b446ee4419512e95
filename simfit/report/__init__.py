"""Figures, and the one HTML template that every command's report uses."""
