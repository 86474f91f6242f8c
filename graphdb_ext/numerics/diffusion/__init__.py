"""Weighted flow diffusion: the edge kernel, the solver, and the sweep that turns levels into a cluster."""
