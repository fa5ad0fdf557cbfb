// The host side of the WMMA rungs: a table of their kernels, and the one function that Python calls through ctypes.
#include <cuda_runtime.h>

#include <map>
#include <string>

#include "attention.cuh"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

namespace {

struct Entry {
    const void* kernel;
    Geometry geometry;
};

std::map<std::string, Entry>& kernels() {
    static std::map<std::string, Entry> table;
    return table;
}

const char* failure(const char* call, cudaError_t error) {
    thread_local std::string message;
    message = std::string(call) + ": " + cudaGetErrorName(error) + " (" + cudaGetErrorString(error) + ")";
    return message.c_str();
}

}  // namespace

#define CHECK(function, ...) \
    if (const cudaError_t error = function(__VA_ARGS__); error != cudaSuccess) return failure(#function, error)

// EXPORT_ATTENTION calls this for each kernel while the library loads.
bool register_kernel(const char* name, const void* kernel, Geometry geometry) {
    return kernels().emplace(name, Entry{kernel, geometry}).second;
}

struct LaunchConfig {
    unsigned blocks, threads, shared_bytes;
    void** arguments;
    cudaStream_t stream;
};

struct Description {
    Geometry geometry;
    int registers, static_shared_bytes, local_bytes;
};

// Describe the named kernel, launch it, or both: pass null for what is not wanted.
// Returns null, or the CUDA call that failed and why.
extern "C" EXPORTED const char* wmma_attention(const char* name, Description* description, const LaunchConfig* launch) {
    const auto found = kernels().find(name);
    if (found == kernels().end()) return "the library has no kernel of this name";
    const auto& [kernel, geometry] = found->second;

    if (description) {
        cudaFuncAttributes attributes;
        CHECK(cudaFuncGetAttributes, &attributes, kernel);
        *description = {geometry, attributes.numRegs, int(attributes.sharedSizeBytes), int(attributes.localSizeBytes)};
    }
    if (launch) {
        // Without this request, a launch with more than 48 KiB of shared memory is refused.
        CHECK(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, launch->shared_bytes);
        CHECK(cudaLaunchKernel, kernel, launch->blocks, launch->threads, launch->arguments, launch->shared_bytes,
              launch->stream);
    }
    return nullptr;
}
