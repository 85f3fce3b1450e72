"""Kernels, the function objects made of them, and their trainers."""
