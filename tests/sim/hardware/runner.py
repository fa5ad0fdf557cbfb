"""Runs prepared launches through the driver alone, so that it starts at once under NVIDIA's tools.

    python runner.py JOBS RESULTS

Both files hold pickles. A result is added as each launch ends, and the first launch that fails ends the process.
"""

import ctypes
import pickle
import signal
import sys
from pathlib import Path

MAX_DYNAMIC_SHARED_BYTES = 8  # a function attribute


def main(jobs, results):
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with CUDA error {status}")

    def made_by(name, *arguments):
        handle = ctypes.c_void_p()
        call(name, ctypes.byref(handle), *arguments)
        return handle

    def packed(fields, pointers):
        parts = [f if isinstance(f, bytes) else (pointers[f[0]].value + f[1]).to_bytes(8, "little") for f in fields]
        return ctypes.create_string_buffer(b"".join(parts))

    call("cuInit", 0)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    modules = {}
    for job in jobs:
        signal.alarm(job["seconds"])
        if job["cubin"] not in modules:
            modules[job["cubin"]] = made_by("cuModuleLoadData", job["cubin"])
        function = made_by("cuModuleGetFunction", modules[job["cubin"]], job["symbol"].encode())
        if job["shared_bytes"]:
            call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_BYTES, job["shared_bytes"])
        pointers = [made_by("cuMemAlloc_v2", ctypes.c_size_t(size)) for size, _ in job["buffers"]]
        for pointer, (size, contents) in zip(pointers, job["buffers"], strict=True):
            if contents:
                call("cuMemcpyHtoD_v2", pointer, contents, ctypes.c_size_t(size))
        values = [packed(fields, pointers) for fields in job["parameters"]]
        parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))

        geometry = (*job["grid"], *job["block"], job["shared_bytes"])
        status = driver.cuLaunchKernel(function, *geometry, None, parameters, None) or driver.cuCtxSynchronize()
        buffers = []
        for pointer, (size, _) in zip(pointers, job["buffers"], strict=True):
            if job["fetch"] and not status:
                copy = ctypes.create_string_buffer(size)
                call("cuMemcpyDtoH_v2", copy, pointer, ctypes.c_size_t(size))
                buffers.append(copy.raw)
        pickle.dump({"status": status, "buffers": buffers}, results)
        results.flush()
        if status:
            return


if __name__ == "__main__":
    with Path(sys.argv[2]).open("wb") as results:
        main(pickle.loads(Path(sys.argv[1]).read_bytes()), results)
