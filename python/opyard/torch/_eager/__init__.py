"""A plugin's device as a device of PyTorch's. PyTorch keeps shapes, strides and autograd, and
opyard owns the memory and computes."""
