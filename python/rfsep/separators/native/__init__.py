"""Our own separators on a CPU, in the C++ of kernels/separators.

ONNX Runtime takes a network as some 500 operators, each a pass through memory. The kernels take
its weights alone, and keep a short stretch of time in cache through a whole layer. PyTorch's
modules remain the definition, and the file's graph is what the kernels are checked against.
"""
