// What a kernel can print.
#pragma once

#include <algorithm>
#include <cstdio>

#include "tensors.h"

namespace sim {
// Prints in rows of the last length. An undefined element is "?", and one that was not read is "-".
template <typename T>
void PrintElements(const Bytes& bytes, const uint32_t* shape, int rank, int64_t& next)
{
    std::printf("[");
    for (uint32_t index = 0; index < shape[0]; ++index) {
        if (index > 0) std::printf(rank > 1 ? ",\n" : ", ");
        if (rank > 1)
            PrintElements<T>(bytes, shape + 1, rank - 1, next);
        else if (next * int64_t(sizeof(T)) >= bytes.Size())
            std::printf("-");
        else if (bytes.ShadowOf(next++, sizeof(T)))
            std::printf("?");
        else if constexpr (kIsSmall<T>)
            std::printf("%.9g", Decoded(T::kFormat, bytes.data[next - 1]));
        else
            std::printf("%.9Lg", (long double)Wide<T>(bytes.Get<T>(next - 1)));
    }
    std::printf("]");
}

template <typename T>
void PrintDump(const Bytes& bytes, uint32_t label, const AscendC::ShapeInfo& shape)
{
    std::printf("DumpTensor: desc=%u, core=%d, data_type=%s\n", label, int(block_idx), NameOf<T>());
    int64_t next = 0;
    PrintElements<T>(bytes, shape.shape, shape.shapeDim, next);
    std::printf("\n");
}

Bytes Peek(const void* local, int64_t size, Site site);

inline Bytes ReadToDump(const char* name, Local at, int64_t size, Site site)
{
    const bool isUb = SpaceOf(at) == Space::UB;
    if (!isUb) BarrierAll();  // a card copies it out
    const Instruction read(name, isUb ? Pipe::S : Pipe::FIX, site);
    read.Aligned(at);
    const Bytes bytes = read.Read(at, size);
    if (!isUb) BarrierAll();
    return bytes;
}

// A card copies it out, past the data cache.
inline Bytes ReadToDump(const char* name, const void* at, int64_t size, Site site)
{
    BarrierAll();
    const Bytes bytes = Instruction(name, Pipe::MTE2, site).Read(at, size);
    BarrierAll();
    return bytes;
}

template <typename Tensor>
void Dump(const char* name, const Tensor& tensor, uint32_t label, uint32_t count, AscendC::ShapeInfo shape, Site site)
{
    using T = typename Tensor::PrimType;
    const Bytes bytes = ReadToDump(name, tensor.at, int64_t(count) * sizeof(T), site);
    if (!shape.shapeDim) shape = {1, &count};
    PrintDump<T>(bytes, label, shape);
}
}  // namespace sim

namespace AscendC {
template <typename... Values>
void PRINTF(const char* format, Values... values)
{
    const auto plain = [](auto value) {
        if constexpr (sim::kIsFloat16<decltype(value)>)
            return double(value);
        else
            return value;
    };
    std::printf(format, plain(values)...);
}
template <typename... Values>
void printf(const char* format, Values... values)
{
    PRINTF(format, values...);
}

template <typename Tensor>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape = {}, SIM_SITE)
{
    sim::Dump("DumpTensor", tensor, label, count, shape, site);
}
template <typename Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t offset, uint32_t count, SIM_SITE)
{
    sim::Dump("DumpAccChkPoint", tensor[offset], label, count, {}, site);
}
}  // namespace AscendC

// The same for a pointer into the UB, and for a register. They serve in vector functions, so they check no order.
template <typename T>
void asc_dump_ubuf(const T* elements, uint32_t label, uint32_t count, SIM_SITE)
{
    sim::PrintDump<T>(sim::Peek(elements, count * sizeof(T), site), label, {1, &count});
}
template <typename T, typename Register>
void asc_dump_reg(const Register& source, uint32_t label, uint32_t count)
{
    sim::Bytes bytes(std::min(count * sizeof(T), sizeof(source.reg[0].data)));
    std::copy_n(source.reg[0].data, bytes.Size(), bytes.data.begin());
    std::copy_n(source.reg[0].shadow, bytes.Size(), bytes.shadow.begin());
    bytes.tainted = true;
    sim::PrintDump<T>(bytes, label, {1, &count});
}
template <typename T, typename Source>
void asc_dump(const Source& source, uint32_t label, uint32_t count, SIM_SITE)
{
    if constexpr (std::is_class_v<Source>)
        asc_dump_reg<T>(source, label, count);
    else
        asc_dump_ubuf<T>(source, label, count, site);
}
