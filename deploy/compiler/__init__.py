"""A compiler from a model's graph to C99, to machine code, and back to ONNX and torch.

    from_onnx ──► graph ──► schedule ──► kernels ──► c_code or llvm_code
                    ├─────► derivatives
                    └─────► evaluation ──► numpy, torch or to_onnx

A graph describes one case, with fixed shapes and no branches, so its time is the same for all.
"""
