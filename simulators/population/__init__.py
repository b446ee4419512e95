"""What is fitted: merger laws and the other parts of a population, with their parameters and latents."""
