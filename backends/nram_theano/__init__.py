"""PyTensor and Theano, from one source. Each has its own entry module, which needs that library alone."""
