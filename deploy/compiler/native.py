"""A graph as machine code in this process, for which no C compiler is needed."""

import ctypes
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.deploy.compiler.code import LANES
from psiforge._src.deploy.compiler.graph import Tensor
from psiforge._src.deploy.compiler.kernels import write_program
from psiforge._src.deploy.compiler.llvm_code import ENTRY, LlvmCode

_KEPT_PROGRAMS = 32  # models that differ only in their weights have the same one
_START = ctypes.c_float.from_buffer


class NativeProgram:
    """Works out the outputs for rows of one input. Threads may share it, and it frees the GIL."""

    def __init__(self, row: Tensor, outputs: Mapping[str, Tensor]) -> None:
        self.shapes = {name: node.shape for name, node in outputs.items()}
        code = LlvmCode({row.data: row.size} | {name: node.size for name, node in outputs.items()})
        constants, work_size = write_program(code, outputs)
        self._engine = _compiled(code.module())
        buffers = [ctypes.POINTER(ctypes.c_float)] * (1 + len(outputs))
        kind = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, *buffers)
        self._function = kind(self._engine.get_function_address(ENTRY))
        self._constants = _aligned(constants.size)
        self._constants[:] = constants
        self._address, self._work = self._constants.ctypes.data, _Work(work_size)

    def fill(self, rows: Floats, *outputs: Floats) -> None:
        """Every array must be a contiguous float32 one of the right shape. This is not checked."""
        if len(rows):
            # This is quicker than `ctypes.data`, but takes only a writable array.
            buffers = map(_START, (rows if rows.flags.writeable else rows.copy(), *outputs))
            self._function(len(rows), self._address, self._work.address, *buffers)


class _Work(threading.local):
    def __init__(self, size: int) -> None:
        self._floats = _aligned(size)
        self.address = self._floats.ctypes.data


def _aligned(size: int) -> Floats:
    floats = np.zeros(size + LANES, np.float32)
    return floats[-floats.ctypes.data // floats.itemsize % LANES :][:size]


@lru_cache(_KEPT_PROGRAMS)
def _compiled(source: str) -> Any:
    """The engine that holds a module's code. numba's settings may name another processor."""
    from llvmlite import binding as llvm
    from numba.core import codegen, compiler_lock, config

    with compiler_lock.global_compiler_lock:  # LLVM's context is not safe for threads
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = getattr(config, "CPU_FEATURES", None)
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=getattr(config, "CPU_NAME", None) or llvm.get_host_cpu_name(),
            features=codegen.get_host_cpu_features() if features is None else features,
            opt=2,
            jit=True,
        )
        module, passes = llvm.parse_assembly(source), llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        return engine
