// The data cache, through which GetValue, SetValue and raw pointers reach global memory.
#pragma once

#include "tensors.h"

namespace AscendC {
enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <typename T, CacheLine lines, DcciDst memory = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor)
{
    if (memory == DcciDst::CACHELINE_UB) return;
    if (lines == CacheLine::ENTIRE_DATA_CACHE)
        sim::FlushDataCache();
    else
        sim::FlushCacheLine(tensor.at);
}

// The UB's own lines are not modelled.
template <typename T, CacheLine lines, DcciDst memory>
void DataCacheCleanAndInvalid(const LocalTensor<T>&)
{
    if (lines == CacheLine::ENTIRE_DATA_CACHE && memory != DcciDst::CACHELINE_UB) sim::FlushDataCache();
}
}  // namespace AscendC
