"""Models as data: bundles, and the kernels that score and explain them."""
