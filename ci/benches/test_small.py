"""The small test of `src/lib.rs`, for pytest with cuda-bindings."""

import ctypes
import os
from array import array
from pathlib import Path

import pytest
from cuda.bindings import driver as cu

LEN = 4096
PTX = (Path(__file__).parents[2] / "suites/kernels/affine.ptx").read_bytes() + b"\0"
TYPES = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint, ctypes.c_uint)


def ok(result):
    status, *values = result
    assert status == cu.CUresult.CUDA_SUCCESS
    return values[0] if values else None


@pytest.fixture(scope="session", autouse=True)
def context():
    ok(cu.cuInit(0))
    ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(ok(cu.cuDeviceGet(0))))))


@pytest.mark.parametrize("index", range(int(os.environ["BENCH_TESTS"])))
def test_small(index):
    stream = ok(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING.value))
    module = ok(cu.cuModuleLoadData(PTX))
    kernel = ok(cu.cuModuleGetFunction(module, b"affine"))

    offset = index + 1
    values = array("I", range(1, LEN + 1))
    host, size = values.buffer_info()[0], LEN * values.itemsize
    data = ok(cu.cuMemAllocAsync(size, stream))
    ok(cu.cuMemcpyHtoDAsync(data, host, size, stream))
    arguments = ((int(data), int(data), 1, offset, LEN), TYPES)
    ok(cu.cuLaunchKernel(kernel, LEN // 1024, 1, 1, 1024, 1, 1, 0, stream, arguments, 0))
    ok(cu.cuMemcpyDtoHAsync(host, data, size, stream))
    ok(cu.cuStreamSynchronize(stream))
    assert values == array("I", range(1 + offset, LEN + 1 + offset))

    ok(cu.cuMemFreeAsync(data, stream))
    ok(cu.cuModuleUnload(module))
    ok(cu.cuStreamDestroy(stream))
