"""Fits, evaluates and documents models. Needs the `train` extra.

`train` runs a study's `recipe` on `labelled` rows: `evaluation` compares the `methods` that it names, `fitting`
makes the chosen one, `export` turns it into a kernel's arrays, and `pages` writes its card.
`reproduce` runs a paper's protocol on the same methods, and `draft` starts a study file.
"""
