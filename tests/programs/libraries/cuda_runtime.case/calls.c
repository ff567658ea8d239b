/* Declares the functions itself, as a program must where there is no toolkit. Handles are plain pointers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct extent { size_t width, height, depth; };
struct pitched { void *address; size_t pitch, width, height; };
struct box_side { void *array; size_t x, y, z; struct pitched memory; };
struct box_copy { struct box_side from, to; struct extent extent; int direction; };
struct location { int kind, id; };
struct attributes { int type, device; void *on_device, *on_host; long reserved[8]; };
enum { TO_DEVICE = 1, TO_HOST = 2, ANY = 4, INVALID_VALUE = 1, INVALID_DIRECTION = 21, INVALID_DEVICE = 101 };

const char *cudaGetErrorString(int), *cudaGetErrorName(int);
int cudaGetLastError(void), cudaPeekAtLastError(void), cudaDriverGetVersion(int *), cudaRuntimeGetVersion(int *),
  cudaProfilerStart(void), cudaProfilerStop(void), cudaGetDeviceCount(int *), cudaGetDevice(int *), cudaSetDevice(int),
  cudaDeviceSynchronize(void), cudaThreadSynchronize(void), cudaDeviceReset(void),
  cudaDeviceGetAttribute(int *, int, int), cudaGetDeviceProperties(void *, int),
  cudaGetDeviceProperties_v2(void *, int), cudaDeviceGetLimit(size_t *, int), cudaDeviceSetLimit(int, size_t),
  cudaDeviceGetCacheConfig(int *), cudaDeviceSetCacheConfig(int), cudaDeviceGetSharedMemConfig(int *),
  cudaDeviceSetSharedMemConfig(int), cudaGetDeviceFlags(int *), cudaSetDeviceFlags(int),
  cudaDeviceCanAccessPeer(int *, int, int), cudaDeviceEnablePeerAccess(int, int), cudaDeviceDisablePeerAccess(int);
int cudaMemGetInfo(size_t *, size_t *), cudaMalloc(void *, size_t), cudaMallocAsync(void *, size_t, void *),
  cudaMallocManaged(void *, size_t, int), cudaMallocPitch(void *, size_t *, size_t, size_t),
  cudaMalloc3D(struct pitched *, struct extent), cudaMallocHost(void *, size_t), cudaHostAlloc(void *, size_t, int),
  cudaFree(void *), cudaFreeAsync(void *, void *), cudaFreeHost(void *), cudaHostRegister(void *, size_t, int),
  cudaHostUnregister(void *), cudaHostGetDevicePointer(void *, void *, int),
  cudaPointerGetAttributes(struct attributes *, void *), cudaMemAdvise(void *, size_t, int, int),
  cudaMemAdvise_v2(void *, size_t, int, struct location), cudaMemPrefetchAsync(void *, size_t, int, void *),
  cudaMemPrefetchAsync_v2(void *, size_t, struct location, int, void *);
int cudaMemcpy(void *, const void *, size_t, int), cudaMemcpyAsync(void *, void *, size_t, int, void *),
  cudaMemcpyPeer(void *, int, void *, int, size_t), cudaMemcpyPeerAsync(void *, int, void *, int, size_t, void *),
  cudaMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int),
  cudaMemcpy2DAsync(void *, size_t, void *, size_t, size_t, size_t, int, void *), cudaMemcpy3D(struct box_copy *),
  cudaMemcpy3DAsync(struct box_copy *, void *), cudaMemset(void *, int, size_t),
  cudaMemsetAsync(void *, int, size_t, void *), cudaMemset2D(void *, size_t, int, size_t, size_t),
  cudaMemset2DAsync(void *, size_t, int, size_t, size_t, void *);
int cudaStreamCreate(void **), cudaStreamCreateWithFlags(void **, int), cudaStreamCreateWithPriority(void **, int, int),
  cudaStreamDestroy(void *), cudaStreamGetFlags(void *, int *), cudaStreamGetPriority(void *, int *),
  cudaDeviceGetStreamPriorityRange(int *, int *), cudaStreamSynchronize(void *), cudaStreamQuery(void *),
  cudaStreamWaitEvent(void *, void *, int), cudaEventCreate(void **), cudaEventCreateWithFlags(void **, int),
  cudaEventDestroy(void *), cudaEventRecord(void *, void *), cudaEventSynchronize(void *), cudaEventQuery(void *),
  cudaEventElapsedTime(float *, void *, void *);

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) EXPECT((call) == 0)

static void check_properties(const char *name, const int *numbers, const size_t *sizes) {
  /* Where C's structure has the members whose values Fortran gives. */
  static const int number_offsets[] = {308, 360, 388, 576, 616, 652, 712, 728}, size_offsets[] = {288, 696};
  char older[729] = {[728] = 7}, newer[1032];
  OK(cudaGetDeviceProperties(older, 0));
  OK(cudaGetDeviceProperties_v2(newer, 0));
  EXPECT(!strcmp(newer, name) && !memcmp(older, newer, 728) && older[728] == 7);
  for (int i = 0; i < 8; i++) EXPECT(!memcmp(newer + number_offsets[i], numbers + i, sizeof *numbers));
  for (int i = 0; i < 2; i++) EXPECT(!memcmp(newer + size_offsets[i], sizes + i, sizeof *sizes));
}

static void check_errors(int count) {
  EXPECT(cudaSetDevice(count) == INVALID_DEVICE && cudaPeekAtLastError() == INVALID_DEVICE);
  EXPECT(cudaGetLastError() == INVALID_DEVICE && cudaGetLastError() == 0);
  EXPECT(cudaDeviceEnablePeerAccess(count, 0) == INVALID_DEVICE && cudaDeviceDisablePeerAccess(count) == INVALID_DEVICE);
  EXPECT(cudaMemcpy(&count, &count, 1, 9) == INVALID_DIRECTION);
  EXPECT(cudaMalloc(NULL, 8) == INVALID_VALUE && cudaGetLastError() == INVALID_VALUE);
  EXPECT(!strcmp(cudaGetErrorName(INVALID_DEVICE), "cudaErrorInvalidDevice"));
  EXPECT(!strcmp(cudaGetErrorString(0), "no error") && !strcmp(cudaGetErrorString(12345), "unrecognized error code"));
}

void check_devices(const char *name, const int *numbers, const size_t *sizes) {
  int count, value = -1;
  size_t limit, free, total;
  check_properties(name, numbers, sizes);
  EXPECT(!cudaDriverGetVersion(&value) && value >= 12000 && !cudaRuntimeGetVersion(&count) && count == value);
  EXPECT(!cudaGetDeviceCount(&count) && count > 0 && !cudaSetDevice(0) && !cudaGetDevice(&value) && value == 0);
  EXPECT(!cudaDeviceGetAttribute(&value, 10, 0) && value == 32);
  EXPECT(!cudaDeviceSetLimit(0, 2048) && !cudaDeviceGetLimit(&limit, 0) && limit == 2048);
  EXPECT(!cudaDeviceSetCacheConfig(1) && !cudaDeviceGetCacheConfig(&value) && value == 1);
  EXPECT(!cudaDeviceSetSharedMemConfig(1) && !cudaDeviceGetSharedMemConfig(&value) && value == 1);
  EXPECT(!cudaSetDeviceFlags(2) && !cudaGetDeviceFlags(&value) && (value & 7) == 2);
  EXPECT(!cudaDeviceCanAccessPeer(&value, 0, 0) && value == 0);
  EXPECT(!cudaMemGetInfo(&free, &total) && free > 0 && free <= total && total == sizes[0]);
  OK(cudaProfilerStart() || cudaProfilerStop() || cudaThreadSynchronize() || cudaDeviceReset());
  check_errors(count);
}

static int memory_type(void *address) {
  struct attributes found;
  OK(cudaPointerGetAttributes(&found, address));
  return found.type;
}

static void check_pitched_memory(void) {
  char *rows, text[9] = "";
  size_t pitch;
  struct box_copy copy = {.from.memory = {"abcdefgh", 2, 2, 2}, .extent = {2, 2, 2}, .direction = ANY};
  EXPECT(!cudaMallocPitch(&rows, &pitch, 4, 2) && pitch >= 4);
  OK(cudaMemset2D(rows, pitch, '-', 4, 2) || cudaMemcpy2D(rows + 1, pitch, "abcd", 2, 2, 2, TO_DEVICE));
  EXPECT(!cudaMemcpy2D(text, 4, rows, pitch, 4, 2, TO_HOST) && !strcmp(text, "-ab--cd-"));
  OK(cudaMalloc3D(&copy.to.memory, copy.extent) || cudaMemcpy3D(&copy));
  copy.from = copy.to;
  copy.to.memory = (struct pitched){text, 2, 2, 2};
  EXPECT(!cudaMemcpy3DAsync(&copy, NULL) && !cudaDeviceSynchronize() && !strcmp(text, "abcdefgh"));
  OK(cudaFree(rows) || cudaFree(copy.from.memory.address));
}

void check_memory(void) {
  char *device, *other, *managed, *pinned, *mapped, *seen, *own = aligned_alloc(1 << 16, 1 << 16);
  OK(cudaMalloc(&device, 8) || cudaMallocAsync(&other, 8, NULL) || cudaMallocManaged(&managed, 8, 1));
  OK(cudaMallocHost(&pinned, 8) || cudaHostAlloc(&mapped, 8, 2));
  EXPECT(memory_type(device) == 2 && memory_type(managed) == 3 && memory_type(pinned) == 1 && memory_type(own) == 0);
  EXPECT(!cudaHostGetDevicePointer(&seen, mapped, 0) && seen == mapped);
  EXPECT(!cudaHostRegister(own, 1 << 16, 0) && memory_type(own) == 1 && !cudaHostUnregister(own) && !memory_type(own));

  OK(cudaMemcpy(device, "letters", 8, TO_DEVICE) || cudaMemset(device + 1, 256 + 'o', 1));
  OK(cudaMemcpyPeer(other, 0, device, 0, 8) || cudaMemcpyPeerAsync(device, 0, other + 3, 0, 2, NULL));
  OK(cudaMemAdvise(managed, 8, 3, 0) || cudaMemAdvise_v2(managed, 8, 3, (struct location){2, 0}));
  OK(cudaMemPrefetchAsync(managed, 8, 0, NULL) || cudaMemcpyAsync(managed, device, 8, ANY, NULL));
  OK(cudaMemPrefetchAsync_v2(managed, 8, (struct location){2, 0}, 0, NULL) || cudaDeviceSynchronize());
  EXPECT(!strcmp(managed, "tetters"));

  OK(cudaFree(device) || cudaFreeAsync(other, NULL) || cudaFree(managed) || cudaFree(NULL));
  OK(cudaFreeHost(pinned) || cudaFreeHost(mapped));
  free(own);
  check_pitched_memory();
}

/* A kernel on `busy` is storing 1 to 8. */
void check_streams(void *busy, int *eight) {
  void *plain, *apart, *urgent, *start, *end, *stored;
  int value, least, greatest, *odd;
  float milliseconds = -1;
  OK(cudaStreamCreate(&plain) || cudaStreamCreateWithFlags(&apart, 1) || cudaMallocHost(&odd, 16));
  OK(cudaDeviceGetStreamPriorityRange(&least, &greatest) || cudaStreamCreateWithPriority(&urgent, 0, greatest));
  EXPECT(!cudaStreamGetFlags(apart, &value) && value == 1 && !cudaStreamGetPriority(urgent, &value) && value == greatest);
  OK(cudaEventCreate(&start) || cudaEventCreate(&end) || cudaEventCreateWithFlags(&stored, 2));

  OK(cudaEventRecord(stored, busy) || cudaStreamWaitEvent(apart, stored, 0) || cudaEventRecord(start, apart));
  OK(cudaMemcpy2DAsync(odd, 4, eight, 8, 4, 4, TO_HOST, apart) || cudaEventRecord(end, apart));
  OK(cudaEventSynchronize(end) || cudaEventQuery(start));
  EXPECT(odd[0] == 1 && odd[3] == 7 && !cudaEventElapsedTime(&milliseconds, start, end) && milliseconds >= 0);
  OK(cudaMemsetAsync(eight, 0, 8, plain) || cudaMemset2DAsync(eight + 4, 8, -1, 4, 2, plain));
  OK(cudaStreamSynchronize(plain) || cudaStreamQuery(plain));

  OK(cudaEventDestroy(start) || cudaEventDestroy(end) || cudaEventDestroy(stored) || cudaFreeHost(odd));
  OK(cudaStreamDestroy(plain) || cudaStreamDestroy(apart) || cudaStreamDestroy(urgent));
}
