"""Runs in a child of `opyard audit --torch`, and tells it what packages register with PyTorch.

It only observes: the parent judges and reports. It does not import the `opyard` package, which the
Python that is audited need not have.
"""
