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
    if (name == "Accumulate") Add(b, a, b, 64, 4, {1, 1, 1, 0, 8, 0});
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
        printf("core %d has %.1f\n", int(GetBlockIdx()), half(a.GetValue(1))), DumpTensor(a[248], 7, 9);
    if (name == "MaskStays") Adds(b, a, 1, 5, 1, {}), Adds<float, false>(b[64], a, 2, MASK_PLACEHOLDER, 1, {});
    if (name == "CountResetsMask")
        SetMaskCount(), SetVectorMask<float, MaskMode::COUNTER>(70), Adds<float, false>(b, a, 1, 1),
            Adds(b[128], a, 2, 3), Adds<float, false>(b[192], a, 3, MASK_PLACEHOLDER, 1, {});
    const auto choices = scratch.ReinterpretCast<uint8_t>();
    if (name == "CompareRegister") {
        Compare(a, a[64], CMPMODE::LT, 64, {}), GetCmpMask(choices);
        Select<float, SELMODE::VSEL_CMPMASK_SPR>(b, a, a[64], 1, {});
        Compare(a, a, CMPMODE::EQ, 64, {}), SetCmpMask(choices);
        Select<float, SELMODE::VSEL_CMPMASK_SPR>(b[64], a[64], a, 1, {});
    }
    if (name == "SelectByRegister") {
        Compares(choices, a, 0, CMPMODE::GT, 128), Duplicate(b[768], 9, 8), SetCmpMask(b[768]);
        Select(b, choices, a, 2, {});
        b[768].ReinterpretCast<uint64_t>().SetValue(0, choices.GetPhyAddr()), SetCmpMask(b[768]);
        Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(b[128], a, a[128], 2, {});
    }
    const auto halves = scratch.ReinterpretCast<half>();
    if (name == "Transpose")
        Cast(halves, a, RoundMode::CAST_NONE, 256), Transpose(halves, halves),
            Cast(b, halves, RoundMode::CAST_NONE, 256);
    if (name == "Widening") Cast(halves, a, RoundMode::CAST_NONE, 256), MulAddDst(b, halves, halves, 256);
    if (name == "Shifts") {
        const auto words = scratch.ReinterpretCast<int16_t>();
        words.SetValue(0, 0xAAAA), words.SetValue(16, 17), words.SetValue(17, 15);
        ShiftLeft(words, words, 3, 1), ShiftRight(words[16], words[16], 5, 2, 1, {}, true);
        Cast(b, words, RoundMode::CAST_NONE, 32);
    }
    if (name == "ShiftedOutGarbage") {
        const auto unset = b[1016].ReinterpretCast<uint32_t>();
        PipeBarrier<PIPE_ALL>(),
            DataCopyPad(unset.ReinterpretCast<uint8_t>(), x.ReinterpretCast<uint8_t>()[3], {1, 1, 0, 0, 0}, {});
        PipeBarrier<PIPE_ALL>(), ShiftLeft(b.ReinterpretCast<uint32_t>(), unset, 24, 1);
    }
    if (name == "AndOfWords")
        And(b.ReinterpretCast<int32_t>(), a.ReinterpretCast<int32_t>(), a.ReinterpretCast<int32_t>(), 20);
    if (name == "CountedCopy") SetMaskCount(), Copy(b, a, 70, 2, {1, 1, 10, 16}), SetMaskNorm();
    if (name == "UnequalToNan")
        Compares(choices, a, NAN, CMPMODE::NE, 64), Select(b, choices, a, 5, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
#if ORIG_DTYPE_X != DT_COMPLEX64 && FORMAT_X == FORMAT_ND && HIGH_PERFORMANCE
    if (name == "BuildMacros") b.SetValue(0, 1);
#endif
    if (name == "PairReduce")
        PairReduceSum(b, a, 2, 64, 1, 1, 8), ReducePairElem<ReduceType::SUM>(b[64], a[128], 64, 2, 1, 1, 8);
    if (name == "RepeatReduce") {
        RepeatReduceSum(b, a, 4, 64, 0, 1, 1, 8), ReduceRepeat<ReduceType::SUM>(b[4], a, 64, 4, 1, 1, 8);
        ReduceDataBlock<ReduceType::MAX>(b[8], a, 64, 1, 1, 1, 8);
    }
    if (name == "ReductionRegisters") {
        float value, index;
        ReduceSum(scratch, a, scratch, 100), b.SetValue(0, GetAccVal<float>());
        WholeReduceMin(scratch, a, 64, 4, 1, 1, 8), GetReduceMaxMinCount(value, index);
        b.SetValue(1, value), b.SetValue(2, GetScalarBitcodeValue(index));
    }
    if (name == "PadValue")
        PipeBarrier<PIPE_ALL>(), SetPadValue(7.0f), DataCopyPad(b, x, {1, 12, 0, 0, 0}, {false, 0, 5, 1});
    if (name == "Compact") {
        PipeBarrier<PIPE_ALL>(), DataCopyPad<float, PaddingMode::Compact>(b, x, {3, 12, 4, 0, 0}, {true, 0, 0, 7});
        InitOutput(y, 256), DataCopyPad<float, PaddingMode::Compact>(y, b, {2, 20, 0, 4, 0});
        return;
    }
    if (name == "Scalars") {
        const int64_t values[] = {GetSFFValue<1>(0x1000000000000100),
                                  ScalarGetSFFValue<0>(~0ULL),
                                  GetBitCount<0>(7),
                                  CountBitsCntSameAsSignBit(0x0100000000000020),
                                  CountLeadingZero(1),
                                  Cast<float, int32_t, RoundMode::CAST_CEIL>(2.5f),
                                  platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv()};
        for (int index = 0; index < 7; ++index) b.SetValue(index, values[index]);
    }
    Library(name, variant), Resources(name);
    if (name == "Atomic") {
        if (GetBlockIdx() == 0) InitGlobalMemory(y, 256, 0);
        SyncAll(), SetAtomicAdd<float>(), Out(a, 256), SetAtomicNone();
        return;
    }
    Out(b, 256);
}
