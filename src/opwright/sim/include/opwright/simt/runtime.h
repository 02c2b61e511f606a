// What SIMT functions ask of the runtime, and the variables that it sets for them.
#pragma once

#include <functional>

#include "../cores.h"

struct dim3 {
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
    uint32_t x, y, z;
};
namespace cce {
using ::dim3;
}
inline dim3 threadIdx, blockDim, blockIdx, gridDim;  // set for the running thread
constexpr int32_t warpSize = 32;

namespace sim::simt {
void Launch(dim3 grid, dim3 shape, const std::function<void()>& function, Site site);
void Fence();
void AwaitBlock(Site site);
int Lane();

// What the threads of a warp bring to one call.
struct WarpExchange {
    uint32_t present;
    uint64_t values[warpSize];
};
const WarpExchange& Meet(uint64_t value, const void* caller);
uint64_t FromAnAbsentLane(const void* caller);  // an undefined value
bool IsInThread();

// Replaces the `size` bytes at an address by what `update` makes of them, and gives the old ones.
uint64_t Atomically(const void* address, int size, const Update& update, Site site);
}  // namespace sim::simt
