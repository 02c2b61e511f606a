// Each kernel reads 256 floats, applies one instruction, and writes 256 floats that start as zeros.
void Kernels::Instructions(const std::string& name, int variant)
{
    if (name[0] < 'A' || name[0] > 'Z') return;
    In(256), Duplicate(b, 0, 1024);
    const auto scratch = b[512];
    const auto mode = RoundMode(variant);
    uint64_t bits[2] = {0x8000000000000005, 0}, kept = 0;

    if (name == "CastHalf")
        Cast(scratch.ReinterpretCast<half>(), a, mode, 256),
            Cast(b, scratch.ReinterpretCast<half>(), RoundMode::CAST_NONE, 256);
    if (name == "CastBfloat")
        Cast(scratch.ReinterpretCast<bfloat16_t>(), a, mode, 256),
            Cast(b, scratch.ReinterpretCast<bfloat16_t>(), RoundMode::CAST_NONE, 256);
    if (name == "CastInt")
        Cast(scratch.ReinterpretCast<int16_t>(), a, mode, 256),
            Cast(b, scratch.ReinterpretCast<int16_t>(), RoundMode::CAST_NONE, 256);
    if (name == "BitMask") Adds(b, a, 1, bits, 4, {});
    if (name == "Strides") Add(b, a, a, 16, 2, {2, 1, 0, 8, 4, 0});
    if (name == "Accumulate") Add(b, b, a, 64, 4, {1, 1, 1, 0, 0, 8});
    if (name == "CounterMask")
        SetMaskCount(), SetVectorMask<float, MaskMode::COUNTER>(100),
            Muls<float, false>(b, a, 2, MASK_PLACEHOLDER, 1, {});
    if (name == "Select")
        Compare(scratch.ReinterpretCast<uint8_t>(), a, a[128], CMPMODE(variant), 128),
            Select(b, scratch.ReinterpretCast<uint8_t>(), a, -1, SELMODE::VSEL_TENSOR_SCALAR_MODE, 128);
    if (name == "ReduceSum") ReduceSum(b, a, scratch, 201);
    if (name == "ReduceMax") ReduceMax(b, a, scratch, 201, true);
    if (name == "WholeReduce") WholeReduceSum(b, a, 50, 4, 2, 1, 8);
    if (name == "BlockReduce") BlockReduceMin(b, a, 4, 64, 1, 1, 8);
    const uint32_t matrix[] = {5, 16}, row[] = {1, 16}, column[] = {5, 1};
    if (name == "BroadcastRow") Broadcast<float, 2, 0>(b, a, matrix, row);
    if (name == "BroadcastColumn") Broadcast<float, 2, 1>(b, a, matrix, column);
    if (name == "Brcb") Brcb(b, a, 4, {1, 8});
    if (name == "Gather")
        ArithProgression(scratch.ReinterpretCast<int32_t>(), 1020, -4, 256),
            Gather(b, a, scratch.ReinterpretCast<uint32_t>(), 0, 256);
    if (name == "GatherMask") GatherMask(b, a, 2, false, 0, {1, 4, 8, 0}, kept), b.SetValue(255, kept);
    if (name == "Fused") Adds(b, a, 0, 256), FusedMulAdd(b, a, a, 256), Axpy(b, a, 3, 256), MulAddDst(b, a, a, 256);
    if (name == "Reciprocal") Reciprocal(b, a, 256);
    if (name == "Tanh") Tanh(b, a, 256);
    if (name == "Padding") PipeBarrier<PIPE_ALL>(), DataCopyPad(b, x, {2, 12, 4, 1, 0}, {true, 1, 2, 7});
    if (name == "Print")
        printf("core %d has %.1f\n", int(GetBlockIdx()), half(a.GetValue(1))), DumpTensor(a[255], 7, 2);
    if (name == "Atomic") {
        if (GetBlockIdx() == 0) InitGlobalMemory(y, 256, 0);
        SyncAll(), SetAtomicAdd<float>(), Out(a, 256), SetAtomicNone();
        return;
    }
    Out(b, 256);
}
