// A DYNAMIC input. Its table has 64-bit words: the offset of the addresses, then for each tensor its rank in the low
// half of a word and its lengths, and then the addresses.
#pragma once

#include "tensors.h"

namespace AscendC {
template <typename T>
struct TensorDesc {
    void SetShapeAddr(uint64_t* room) { shape = room; }
    uint64_t GetDim() const { return rank; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t axis) const { return shape[axis]; }
    T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const
    {
        uint64_t count = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) count *= shape[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, count);
        return tensor;
    }

    uint32_t rank = 0, index = 0;
    uint64_t* shape = nullptr;
    T* data = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() = default;
    ListTensorDesc(void* table, uint32_t = 0, uint32_t = 0) { Init(table); }
    void Init(void* table, uint32_t = 0, uint32_t = 0)
    {
        const uint64_t* words = static_cast<const uint64_t*>(table);
        addresses_ = words + words[0] / sizeof(uint64_t);
        shapes_.clear();
        for (const uint64_t* at = words + 1; at < addresses_; at += 1 + uint32_t(*at)) shapes_.push_back(at);
    }
    uint32_t GetSize() const { return shapes_.size(); }
    template <typename T>
    T* GetDataPtr(uint32_t index, SIM_SITE) const
    {
        if (index >= GetSize())
            sim::Fail("bad-parameter", site, "a list of %u tensors has none at index %u", GetSize(), index);
        return reinterpret_cast<T*>(addresses_[index]);
    }
    template <typename T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index, SIM_SITE) const
    {
        if (!desc.shape) sim::Fail("bad-parameter", site, "GetDesc needs SetShapeAddr first");
        desc.data = GetDataPtr<T>(index, site);
        desc.index = index;
        desc.rank = *shapes_[index];
        std::memcpy(desc.shape, shapes_[index] + 1, desc.rank * sizeof(uint64_t));
    }

private:
    const uint64_t* addresses_ = nullptr;
    std::vector<const uint64_t*> shapes_;
};
}  // namespace AscendC
