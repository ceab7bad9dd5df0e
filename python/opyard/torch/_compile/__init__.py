"""The backend of torch.compile. AOTAutograd gives it graphs of ATen operators, which it cuts into
programs for opyard and the nodes that stay with PyTorch."""
