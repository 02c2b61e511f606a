// Each case is one line. `a` holds the 1,024 floats of x, and `b`, which starts as zeros, becomes y.
#include "kernel_operator.h"
#include "rules_tiling.h"

using namespace AscendC;

#define CASE(text) if (std::strcmp(name, text) == 0)

struct Cases {
    Cases(GM_ADDR xAddress, GM_ADDR yAddress, const RulesTiling& tiling) : name(tiling.kernel), bad(tiling.faulty)
    {
        x.SetGlobalBuffer((float*)xAddress), y.SetGlobalBuffer((float*)yAddress);
        for (TBuf<>& buffer : buffers) pipe.InitBuffer(buffer, 4096);
        a = buffers[0].Get<float>(), b = buffers[1].Get<float>(), c = buffers[2].Get<float>();
        halves = c.ReinterpretCast<half>(), bytes = c.ReinterpretCast<uint8_t>();
        words = c.ReinterpretCast<int32_t>(), offsets = c.ReinterpretCast<uint32_t>();
        DataCopy(a, x, 1024), Duplicate(b, 0, 1024), Duplicate(c, 0, 1024), PipeBarrier<PIPE_ALL>();
        Parameters(), Dtypes(), Overlaps(), ScratchBuffers(), Results();
        PipeBarrier<PIPE_ALL>(), DataCopy(y, b, 1024);
    }

    // The last `size` bytes of `c`, or one block fewer.
    LocalTensor<uint8_t> Scratch(int size) { return bytes[4096 - size + 32 * bad]; }
    LocalTensor<float> Work(int size) { return Scratch(size).ReinterpretCast<float>(); }
    void LeaveFree(int size) { pipe.InitBuffer(rest, sim::Platform().ubSize - 3 * 4096 - size + 32 * bad); }
    void Use(const LocalTensor<float>& tensor) { Adds(b, tensor, 0, 8); }

    void AddAsIntegers()
    {
        Fill(y, 8, 1), SetAtomicAdd<int32_t>(), DataCopy(y, a, 8), SetAtomicNone();
        PipeBarrier<PIPE_ALL>(), DataCopy(b, y, 8);
    }

    void Parameters()
    {
        CASE("256 row sums") WholeReduceSum(b, a, 8, 255 + bad, 1, 1, 0);
        CASE("256 repeats") Adds(b, a, 0, 8, 255 + bad, {1, 1, 0, 0});
        CASE("256 repeats of Brcb") Brcb(b, a, bad ? 256 : 2, {1, 8});
        CASE("a stride of 256") Add(b, a, a, 8, 1, BinaryRepeatParams(1, 1, 1, 8, 255 + bad, 8));
        CASE("a stride of 256 in Duplicate") Duplicate(b, 1, 8, 1, 1, 255 + bad);
        CASE("a stride of 65536") WholeReduceMax(b, a, 8, 1, 1, 1, 65535 + bad);
        CASE("a long row") DataCopyPad(b, x, DataCopyParams(1, 32 + 65536 * bad, 0, 0), {});
        CASE("a long gap") DataCopy(b, x, DataCopyParams(1 + bad, 1, 65536, 0));
        CASE("one block for all") Adds(b, a, 0, bad ? 9 : 8, 1, {0, 1, 8, 8});
        CASE("Brcb into one block") Brcb(b, a, 1, {uint16_t(!bad), 8});
        CASE("a long shift") ShiftRight(words, words, 32 + bad, 8);
        CASE("a negative shift") ShiftLeft(words, words, -int(bad), 8);
        CASE("a short Compare") Compares(bytes, a, 0, CMPMODE::GT, bad ? 72 : 64);
        CASE("a padded long") DataCopyPad(c.ReinterpretCast<int64_t>(), x.ReinterpretCast<int64_t>(), {1, 8, 0, 0, 0}, {true, 0, 3, bad});
        CASE("an offset in elements") Duplicate(words, bad ? 1 : 4, 8), Gather(b, a, offsets, 0, 8);
        CASE("a base in elements") Gather(b, a, offsets, bad ? 1 : 4, 8);
        const uint32_t matrix[] = {4, bad ? 12U : 16U}, row[] = {1, matrix[1]};
        CASE("a ragged row") Broadcast<float, 2, 0>(b, a, matrix, row);
        CASE("a value with its index") ReduceMax(b[bad ? 1 : 2], a, c, 64, true);
        CASE("values with their indices") WholeReduceMin(b[bad ? 1 : 2], a, 64, 2, 1, 1, 8);
        CASE("an odd global address") x.at = (float*)((uint8_t*)x.at + (bad ? 2 : 4)), DataCopy(c, x, 8);
    }

    void Dtypes()
    {
        const auto longs = c.ReinterpretCast<int64_t>();
        CASE("masked bytes") bad ? Add(bytes, bytes, bytes, 8, 1, {}) : Add(halves, halves, halves, 8, 1, {});
        CASE("masked longs") bad ? Muls(longs, longs, 2, 8, 1, {}) : kIs910 ? void() : Muls(longs, longs, 2, 8);
        CASE("bits in words") bad ? Compare(offsets, a, a, CMPMODE::LT, 64) : Compare(bytes, a, a, CMPMODE::LT, 64);
        CASE("integers into the register") bad ? Compare(words, words, CMPMODE::EQ, 64, {}) : Compare(a, a, CMPMODE::EQ, 64, {});
        CASE("a truncated scalar") bad ? ScalarCast<float, int32_t, RoundMode::CAST_TRUNC>(1) : ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(1);
        CASE("a fill of bytes") bad ? Fill(y.ReinterpretCast<uint8_t>(), 8, 0) : Fill(y, 8, 0);
        uint64_t kept;
        CASE("a narrow pattern") bad ? GatherMask(b, a, bytes, false, 0, {1, 1, 8, 0}, kept) : GatherMask(b, a, offsets, false, 0, {1, 1, 8, 0}, kept);
    }

    void Overlaps()
    {
        CASE("part of a repeat") Adds(a[bad ? 8 : 64], a, 1, 64, 1, {});
        CASE("part of a repeat, backwards") Abs(a, a[8 * bad], 64, 1, {});
        CASE("interleaved blocks") Adds(a[bad ? 16 : 8], a, 1, 64, 2, {2, 2, 16, 16});
        CASE("the next repeat") Adds(a[bad ? 64 : 0], a[bad ? 0 : 64], 1, 64, 4, {});
        CASE("a sum in src0") bad ? Add(b, b, a, 64, 4, {1, 1, 1, 0, 0, 8}) : Add(b, a, b, 64, 4, {1, 1, 1, 0, 8, 0});
        CASE("a quotient in src1") Div(b, a, b, 64, 1 + bad, {1, 1, 1, 0, 8, 0});
        CASE("a fused sum") MulAddDst(b, a, bad ? b : a, 64, 4, {1, 1, 1, 0, 8, 0});
        CASE("narrowing one repeat") Cast(halves[bad ? 16 : 0], c, RoundMode::CAST_NONE, 64, 1, {1, 1, 4, 8});
        CASE("widening one repeat") Cast(bad ? c : b, halves, RoundMode::CAST_NONE, 64, 1, {1, 1, 8, 4});
        CASE("narrowing") Cast(halves[bad ? 128 : 0], c, RoundMode::CAST_NONE, 64, 4, {1, 1, 4, 8});
        CASE("a widening Axpy") Axpy(c, halves[bad ? 64 : 128], 2, 64);
        CASE("a widening MulAddDst") MulAddDst(c, halves[256], halves[bad ? 0 : 128], 64, 1, {1, 1, 1, 8, 4, 4});
        CASE("a shifted Select") Select(a[bad ? 64 : 0], bytes, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 128);
        CASE("a shifted copy") DataCopy(a[bad ? 64 : 128], a, 128);
        CASE("Brcb in place") Brcb(a[bad ? 0 : 8], a, 1, {1, 8});
        CASE("Gather in place") Gather(a[bad ? 0 : 8], a, offsets, 0, 8);
        CASE("a shifted Transpose") Transpose(halves[16 * bad], halves);
        CASE("row sums in place") WholeReduceSum(a[64 * bad], a, 64, 4, 1, 1, 8);
        CASE("bits in place") Compare(bytes[256 * bad], c, a, CMPMODE::LT, 128);
        CASE("Sinh in place") Sinh(bad ? a : b, a, 64);
        CASE("a shifted Trunc") Trunc(a, a[8 * bad], 64);
        CASE("a shifted Floor") Floor(a, a[8 * bad], 64);
        CASE("Power in place") Power(bad ? c : b, a, c, 64);
        CASE("Sum in place") Sum(bad ? a : b, a, {2, 8, 8});
        const uint32_t matrix[] = {8, 8}, column[] = {8, 1};
        CASE("Broadcast in place") Broadcast<float, 2, 1>(bad ? a : b, a, matrix, column);
    }

    void ScratchBuffers()
    {
        using Pattern::Reduce::AR, Pattern::Reduce::RA;
        const auto narrow = b.ReinterpretCast<half>();
        const uint32_t matrix[] = {4, 100}, column[] = {4, 1}, shape[] = {4, 128};
        CASE("Sinh") Sinh(b, a, Scratch(256), 1024);
        CASE("Sinh of half") Sinh(narrow, narrow[64], Scratch(1024), 64);
        CASE("Sinh in the free UB") LeaveFree(256), Sinh(b, a, 1024);
        CASE("Cos that reuses") Cos<float, true>(b, a, Scratch(512), 64);
        CASE("Lgamma") Lgamma(b, a, Scratch(2048), 512);
        CASE("Power") Power(b, a, 2.0f, Scratch(1536), 64);
        CASE("ClampMax") ClampMax(b, a, Scratch(64), 1, 1024);
        CASE("Axpy") Axpy(narrow, narrow[64], 1, Scratch(1024), 64);
        CASE("Broadcast") Broadcast<float, 2, 1>(b, a, matrix, column, Scratch(256 + 8 * 416));
        CASE("Sum") Sum(b, a, Scratch(64), {1, 1024, 1024});
        CASE("ReduceSum by rows") ReduceSum<float, AR>(b, a, Scratch(1024), shape, true);
        CASE("ReduceMax by columns") ReduceMax<float, RA>(b, a, Scratch(1024), shape, true);
        CASE("ReduceMax") ReduceMax(b, a, Work(128), 1024);
        CASE("ReduceMin with its index") ReduceMin(b, a, Work(160), 1024, true);
        CASE("ReduceSum by count") ReduceSum(b, a, Work(64), 1024);
        CASE("ReduceSum of 300 repeats") ReduceSum(b, a, Work(1216), 64, 300, 0);
        CASE("scratch over the source") Tanh(b, c[bad ? 0 : 64], bytes, 64);
        CASE("work ahead of the source") ReduceMax(b, a, a[64 * bad], 256);
        CASE("scratch that is read") Tanh(b, a, bytes, 64), Use(c[bad ? 56 : 64]);
        CASE("work that is read") ReduceMax(b, a, c, 256), Use(c[bad ? 0 : 8]);
        CASE("a reused source") Sin<float, true>(b, a[bad ? 0 : 64], 64), Use(a);
        CASE("a reused matrix") ReduceSum<float, RA, true>(b, a[bad ? 0 : 64], shape, true), Use(a);
        CASE("a sum from the register") bad ? ReduceSum(b, a, c, 64, 2, 8) : ReduceSum(b, a, c, 128), b.SetValue(1, GetAccVal<float>());
    }

    void Results()
    {
        uint64_t bits[] = {0b1101, 0}, kept;
        const uint32_t shape[] = {4, 5};
        CASE("sums") ReduceSum(b, a, c, 512), ReduceSum(b[1], a, c, 64, 8, 8), ReduceSum(b[2], a, c, 256);
        CASE("a masked sum") WholeReduceSum(b, a, bits, 1, 1, 1, 8);
        CASE("masked blocks") Duplicate(b, 7, 8), BlockReduceMax(b, a, 1, 16, 1, 1, 8);
        CASE("a masked Compare") Duplicate(b, 7, 8), Compare(b.ReinterpretCast<uint8_t>(), a, a, CMPMODE::EQ, 8, 1, {});
        CASE("the mode after GatherMask") SetMaskCount(), GatherMask(c, a, 1, false, 0, {1, 1, 8, 0}, kept), Adds(b, a, 0, 1, 2, {});
        CASE("an atomic sum of integers") AddAsIntegers();
        CASE("ragged rows") ReduceMax<float, Pattern::Reduce::AR>(b, a, shape, true);
    }

    static constexpr bool kIs910 = __NPU_ARCH__ == 2201;
    const char* const name;
    const bool bad;
    TPipe pipe;
    TBuf<> buffers[3], rest;
    GlobalTensor<float> x, y;
    LocalTensor<float> a, b, c;
    LocalTensor<half> halves;
    LocalTensor<uint8_t> bytes;
    LocalTensor<int32_t> words;
    LocalTensor<uint32_t> offsets;
};

__global__ __aicore__ void rules(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(RulesTiling, data, tiling);
    Cases(x, y, data);
}
