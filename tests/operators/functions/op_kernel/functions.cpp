// clang-format off
// Each case is one line. `a` holds the 256 floats of x, `b` starts as zeros and becomes y, and nothing has written `c`.
#include "../../rules/op_kernel/rules_tiling.h"
#include "kernel_operator.h"

using namespace AscendC;
using namespace AscendC::Reg;

#define CASE(text) if (std::strcmp(name, text) == 0)
#define THREADS(text, count) CASE(text) InThreads(count) = [&](uint32_t i)

template <typename Body> __simt_vf__ void EachThread(Body body) { body(threadIdx.x); }
struct InThreads {
    explicit InThreads(uint32_t count) : count(count) {}
    template <typename Body> void operator=(Body body) { asc_vf_call<EachThread<Body>>(dim3(count), body); }
    uint32_t count;
};

__attribute__((noinline)) int Total(int value) { return asc_reduce_add(value); }

constexpr CastTrait kEven{RegLayout::ZERO, SatMode::NO_SAT, MaskMergeMode::ZEROING, RoundMode::CAST_RINT};
constexpr CastTrait kOdd{RegLayout::ONE, SatMode::NO_SAT, MaskMergeMode::ZEROING, RoundMode::CAST_FLOOR};
constexpr LnSpecificMode kKeeping{MaskMergeMode::ZEROING, LnAlgo::PRECISION_1ULP_FTZ_FALSE};

struct Cases {
    Cases(GM_ADDR xAddress, GM_ADDR yAddress, const RulesTiling& tiling) : name(tiling.kernel), bad(tiling.faulty)
    {
        x.SetGlobalBuffer(xs = (float*)xAddress), y.SetGlobalBuffer(ys = (float*)yAddress);
        for (TBuf<>& buffer : buffers) pipe.InitBuffer(buffer, 1024);
        pipe.InitBuffer(queue, 1, 256);
        at = buffers[0].Get<float>(), bt = buffers[1].Get<float>(), ct = buffers[2].Get<float>();
        a = (float*)at.GetPhyAddr(), b = (float*)bt.GetPhyAddr(), c = (float*)ct.GetPhyAddr();
        DataCopy(at, x, 256), Duplicate(bt, 0, 256), PipeBarrier<PIPE_ALL>();
        Pipes(), Threads(), Tensors();
        __VEC_SCOPE__ { Faults(), Values(); }
        PipeBarrier<PIPE_ALL>(), DataCopy(y, bt, 256);
    }

    static MaskReg First(uint32_t count) { return UpdateMask<float>(count); }
    __simd_vf__ static void Move(float* to, float* from, uint32_t count = 64)
    {
        RegTensor<float> r;
        MaskReg mask = First(count);
        LoadAlign(r, from), StoreAlign(to, r, mask);
    }

    void Pipes()
    {
        LocalTensor<float> held;
        CASE("a load before its copy") { DataCopy(ct, x, 64); if (!bad) PipeBarrier<PIPE_ALL>(); Move(b, c); }
        CASE("a load after FreeTensor") { held = queue.AllocTensor<float>(), Duplicate(held, 1, 64); if (bad) queue.FreeTensor(held); Move(b, (float*)held.GetPhyAddr()); if (!bad) queue.FreeTensor(held); }
        CASE("two functions") Move(c, a), Move(b, c);
        CASE("a wrong mutex") Mutex::Lock<PIPE_MTE2>(0), DataCopy(ct, x, 64), Mutex::Unlock<PIPE_MTE2>(0), Mutex::Lock<PIPE_V>(bad), Adds(bt, ct, 0, 64), Mutex::Unlock<PIPE_V>(bad);
        CASE("a mutex that stays locked") Mutex::Lock<PIPE_MTE2>(0), Mutex::Lock<PIPE_V>(!bad);
    }

    void Faults()
    {
        RegTensor<float> r, s;
        RegTensor<uint32_t> index;
        RegTensor<uint8_t> bytes;
        MaskReg all = CreateMask<float>(), some = First(8 + bad), other;
        UnalignReg held;
        float* to = b + 1;
        CASE("a store past the end") LoadAlign(r, a), StoreAlign(b + 248, r, some);
        CASE("a tail that is kept") LoadAlign(r, a + 248), StoreAlign(b, r, some);
        CASE("an odd load") LoadAlign(r, a + 8 - bad), StoreAlign(b, r, all);
        CASE("an odd store") LoadAlign(r, a), StoreAlign(b + 8 - bad, r, all);
        CASE("a global address") LoadAlign(r, bad ? xs : a), StoreAlign(b, r, all);
        CASE("an unwritten buffer") LoadAlign(r, bad ? c : a), StoreAlign(b, r, all);
        CASE("an unwritten register") LoadAlign(r, a), Add(r, r, bad ? s : r, all), StoreAlign(b, r, all);
        CASE("an unwritten mask") LoadAlign(r, a), Select(r, r, r, bad ? other : all), StoreAlign(b, r, all);
        CASE("merged garbage") Duplicate<float, MaskMergeMode::MERGING>(r, 1, bad ? some : all), StoreAlign(b, r, all);
        CASE("a sum of garbage") LoadAlign(r, a + 248), Reduce(r, r, some), StoreAlign(b, r, all);
        CASE("a load of a store") { LoadAlign(r, a), StoreAlign(c, r, all); if (!bad) LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); LoadAlign(s, c), StoreAlign(b, s, all); }
        CASE("a load in another helper") { Move(c, a); if (!bad) LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); Move(b, c); }
        CASE("old bytes under a remainder") { LoadAlign(r, a), StoreUnAlign(to, r, held, 9); if (!bad) StoreUnAlignPost(to, held, 0); }
        CASE("a load into another register") LoadAlign(r, a), StoreAlign(c, r, all), LoadAlign(bad ? s : r, c);
        CASE("a store over a store") { LoadAlign(r, a), LoadAlign(s, a), StoreAlign(b, r, all); bad ? LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>() : LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>(); StoreAlign(b, s, some); }
        CASE("no LoadUnAlignPre") LoadUnAlignPre(held, a + 1 + 8 * bad), LoadUnAlign(r, held, a + 1), StoreAlign(b, r, all);
        CASE("no StoreUnAlignPost") { to = c, LoadAlign(r, a), StoreUnAlign(to, r, held, 9); if (!bad) StoreUnAlignPost(to, held, 0); LocalMemBar<MemType::VEC_ALL, MemType::VEC_ALL>(); Move(b, c, 9); }
        CASE("a gather past the end") Duplicate(index, 255 + bad), Gather(r, a, index, all), StoreAlign(b, r, all);
        CASE("a scatter past the end") Duplicate(index, 255 + bad), LoadAlign(r, a), Scatter(b, r, index, some);
        CASE("a product of bytes") Duplicate(bytes, 1), bad ? Mul(bytes, bytes, bytes, all) : Add(bytes, bytes, bytes, all);
    }

    void Values()
    {
        RegTensor<float> r, s, t;
        RegTensor<half> halves;
        RegTensor<int16_t> shorts;
        RegTensor<int32_t> words;
        RegTensor<int64_t, RegTraitNumTwo> longs;
        MaskReg all = CreateMask<float>(), five = First(5), bits = CreateMask<uint8_t>(), other;
        UnalignReg held;
        float* to = b + 3;
        LoadAlign(r, a), LoadAlign(s, a + 64);
        CASE("zeroing and merging") Add(t, r, s, five), StoreAlign(b, t, all), Add<float, MaskMergeMode::MERGING>(r, r, s, five), StoreAlign(b + 64, r, all);
        CASE("fused forms") t = r, MulAddDst(t, s, s, all), StoreAlign(b, t, all), MulDstAdd(r, s, s, all), StoreAlign(b + 64, r, all);
        CASE("a choice") Compares<float, CMPMODE::GT>(other, r, 0, all), Not(other, other, all), Select(t, r, s, other), StoreAlign(b, t, all);
        CASE("halves") Cast<half, float, kEven>(halves, r, all), StoreAlign<half, StoreDist::DIST_PACK_B32>((half*)b, halves, all);
        CASE("odd shorts") Cast<int16_t, float, kOdd>(shorts, r, all), StoreAlign((int16_t*)b, shorts, bits);
        CASE("longs") Cast<int32_t, float, kEven>(words, r, all), Cast<int64_t, int32_t, kEven>(longs, words, all), Muls(longs, longs, 1LL << 33, all), StoreAlign((int64_t*)b, longs, all);
        CASE("pairs") LoadAlign<float, LoadDist::DIST_DINTLV_B32>(r, s, a), StoreAlign(b, r, all), StoreAlign(b + 64, s, all), Interleave(r, s, s, r), StoreAlign(b + 128, r, all), StoreAlign(b + 192, s, all);
        CASE("a block for each") LoadAlign<float, LoadDist::DIST_E2B_B32>(r, a), StoreAlign(b, r, all);
        CASE("the largest") Reduce<ReduceType::MAX>(t, r, all), StoreAlign(b, t, all);
        CASE("unaligned") LoadUnAlignPre(held, a + 5), LoadUnAlign(r, held, a + 5), held = {}, StoreUnAlign(to, r, held, 10), StoreUnAlign(to, r, held, 3), StoreUnAlignPost(to, held, 0);
        CASE("the positive ones") Compares<float, CMPMODE::GT>(other, r, 0, all), Squeeze(t, r, other), StoreAlign(b, t, all);
        CASE("subnormals") Duplicate(r, 1e-40f), Ln(s, r, all), StoreAlign(b, s, five), Ln<float, &kKeeping>(s, r, all), StoreAlign(b + 8, s, five);
        CASE("a function pointer") { void (*const add)(RegTensor<float>&, RegTensor<float>&, RegTensor<float>&, MaskReg&) = Add<float>; add(t, r, s, all), StoreAlign(b, t, all); }
    }

    void Threads()
    {
        THREADS("one place for all", 64) { b[bad ? 0 : i] = i; };
        THREADS("a neighbour's value", 64) { c[i] = a[i]; if (!bad) asc_syncthreads(); b[i] = c[i ? i - 1 : 0]; };
        THREADS("a write under a reader", 64) { const float next = a[i + 1]; if (!bad) asc_syncthreads(); a[i] = next; };
        THREADS("a sum with no atomic", 64) { bad ? b[0] += a[i] : asc_atomic_add(b, a[i]); };
        THREADS("a barrier in a branch", 64) { if (i >= bad) asc_syncthreads(); };
        THREADS("a thread past the end", 256) { b[i] = xs[i + bad]; };
        THREADS("a thread's garbage", 8) { b[i] = bad ? c[i] : a[i]; };
        THREADS("a store among atomics", 64) { asc_atomic_add(b, 1); if (!bad) asc_syncthreads(); if (i == 63) b[0] = 0; };
        THREADS("an absent lane", 32 - bad) { b[i] = asc_shfl_xor(a[i], 1); };
        THREADS("a warp that parts in a loop", 32) { for (int turn = 0; turn < 2 + bad; ++turn) { b[i] += asc_reduce_add(1); if (i < 32 - 16 * bad) b[i] += asc_reduce_max(1); } };
        THREADS("one helper in two branches", 32) { i < 16 ? void(b[i] = Total(1)) : void(b[i] = -Total(100)); };
        THREADS("flushing", 1) { b[0] = expf(a[0] * 0 - 100), b[1] = __mul_i32toi64(-2, 3), b[2] = lrintf(NAN); };
        THREADS("too many threads", 2048 + bad) {};
        THREADS("one value from all", 64) { b[0] = 1; };
        THREADS("a tree of sums", 128) { for (int half = 128; half; half /= 2) { if (i < half) a[i] += a[i + half]; asc_syncthreads(); } b[i] = a[0]; };
        THREADS("warps", 48) { b[i] = asc_shfl_xor(a[i], 1), b[64 + i] = asc_reduce_max(a[i]); if (i % 2) b[128 + i] = __popc(asc_ballot(a[i] > 0)); };
        THREADS("a histogram", 256) { asc_atomic_add(b + (a[i] > 0), 1); };
        THREADS("quick division", 256) { uint32_t magic, shift; GetUintDivMagicAndShift(magic, shift, i + 1); b[i] = Simt::UintDiv(1000003U, magic, shift); };
    }

    void Tensors()
    {
        const LocalTensor<uint32_t> order = ct.ReinterpretCast<uint32_t>();
        constexpr uint32_t to[] = {2, 4, 8}, from[] = {2, 1, 8}, key[] = {0, 0}, counter[] = {0, 0, 0, 0};
        const uint16_t lengths[] = {32, 32, 0, 0};
        BroadcastTiling tiling;
        LocalTensor<float> rows[16], columns[16];
        for (int block = 0; block < 16; ++block) rows[block] = at[8 * block], columns[block] = bt[8 * block];
        CASE("a padded transpose") DataCopy(bt, x, NdDmaParams<float, 2>{{{3, 1}, {1, 6}, {4, 3}, {1, 0}, {1, 0}}, 7});
        CASE("a loop of copies") SetLoopModePara({2, 3, 64, 32, 256, 64}, DataCopyMVType::OUT_TO_UB), DataCopy(bt, x, 8), ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
        CASE("a middle axis") GetBroadcastTilingInfo<float>(3, to, from, false, tiling), Broadcast(bt, at, to, from, &tiling);
        CASE("sixteen blocks") TransDataTo5HD(columns, rows, {});
        CASE("a whole sort") Sort(bt, bt[128].ReinterpretCast<uint32_t>(), at, 100);
        CASE("merged runs") CreateVecIndex(ct.ReinterpretCast<int32_t>(), 0, 64), Sort32(ct[128], at, order, 2), MrgSort(ct, {ct[128], ct[192], ct, ct}, {lengths, false, 3, 1}), Extract(bt, bt[128].ReinterpretCast<uint32_t>(), ct, 2);
        CASE("a sort in scratch that SetSize shrank") rows[0] = ct[128], rows[0].SetSize(64), CreateVecIndex(bt[128].ReinterpretCast<int32_t>(), 0, 64), Sort<float, true>(ct, at, bt[128].ReinterpretCast<uint32_t>(), rows[0], 2), Extract(bt, bt[128].ReinterpretCast<uint32_t>(), ct, 2);
        CASE("Philox") PhiloxRandom<10>(bt.ReinterpretCast<uint32_t>(), key, counter, 4);
    }

    const char* const name;
    const bool bad;
    TPipe pipe;
    TBuf<> buffers[3];
    TQue<TPosition::VECCALC, 1> queue;
    GlobalTensor<float> x, y;
    LocalTensor<float> at, bt, ct;
    float *a, *b, *c, *xs, *ys;
};

__global__ __aicore__ void functions(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(RulesTiling, data, tiling);
    Cases(x, y, data);
}
