/* Stands in for libcuda.so.1. It runs no kernel: a launch of 13 blocks "faults", which the next wait reports.
   The test defines every function that is not here to return 0. */
#include <stdlib.h>
#include <string.h>

enum { UNSUPPORTED_PTX = 222, ILLEGAL_ADDRESS = 700 };
static int is_doomed, fault;

static int number(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static int wait_for_work(void) { return fault = is_doomed ? ILLEGAL_ADDRESS : 0; }
static int new_handle(size_t *handle) { static size_t last = 0x1000; *handle = last += 0x10; return 0; }

int cuInit(void) { return number("MOCK_INIT", 0); }
int cuDriverGetVersion(int *version) { *version = number("MOCK_VERSION", 12040); return 0; }
int cuDevicePrimaryCtxRetain(void) { return number("MOCK_CONTEXT", 0); }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetAttribute(int *value) { *value = 9; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 1 << 30; return 0; }
int cuMemAlloc_v2(void **address, size_t bytes) { *address = malloc(bytes); return fault; }
int cuModuleLoadDataEx(size_t *module) { return number("MOCK_OLD_PTX", 0) ? UNSUPPORTED_PTX : new_handle(module); }
int cuModuleGetFunction(size_t *function) { return new_handle(function); }
int cuStreamCreateWithPriority(size_t *stream) { return new_handle(stream); }
int cuEventCreate(size_t *event) { return new_handle(event); }
int cuCtxSynchronize(void) { return wait_for_work(); }

int cuLaunchKernel(size_t function, unsigned blocks) {
  is_doomed |= blocks == 13;
  return number("CUDA_LAUNCH_BLOCKING", 0) ? wait_for_work() : fault;
}
