// Each kernel copies x to y, or if `faulty`, fails to in one way. A line that is to be blamed ends in the kernel's name.
void Kernels::Faults(const std::string& name, bool faulty)
{
    const int core = block_idx;
    TQue<TPosition::VECIN, 1> queue, other;
    pipe.InitBuffer(queue, 1, 256), pipe.InitBuffer(other, 1, 256);

    if (name == "read past") {
        DataCopy(a, x, faulty ? 72 : 64);  // read past
        Out(a, 64);
    } else if (name == "write past") {
        In(72 - 8), Duplicate(a[64], 0, 8), PipeBarrier<PIPE_ALL>();
        DataCopy(y, a, faulty ? 72 : 64);  // write past
    } else if (name == "past a buffer") {
        Duplicate(a, 0, faulty ? 1025 : 1024);  // past a buffer
        PipeBarrier<PIPE_ALL>(), In(64), Out(a, 64);
    } else if (name == "too much UB") {
        TBuf<> rest;
        pipe.InitBuffer(rest, 192 * 1024 - 8192 - 512 + faulty);  // too much UB
        In(64), Out(a, 64);
    } else if (name == "no room for Select") {
        TBuf<> rest;
        pipe.InitBuffer(rest, 184 * 1024 - 8192 - 512 + faulty);
        In(64), Compares(b.ReinterpretCast<uint8_t>(), a, 0, CMPMODE::GT, 64);
        Select(a, b.ReinterpretCast<uint8_t>(), a, a, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);  // no room for Select
        Out(a, 64);
    } else if (name == "element 1") {
        In(64);
        DataCopy(b[faulty ? 1 : 8], x, 64);  // element 1
        Out(a, 64);
    } else if (name == "tail") {
        In(64);
        DataCopy(b, x, faulty ? 63 : 64);  // tail
        Out(a, 64);
    } else if (name == "short Compare") {
        In(64);
        Compares(b.ReinterpretCast<uint8_t>(), a, 0, CMPMODE::GT, faulty ? 40 : 64);  // short Compare
        Out(a, 64);
    } else if (name == "unset sum") {
        if (!faulty) Duplicate(b, 0, 64);
        In(64);
        Add(b, b, a, 64);  // unset sum
        Out(b, 64);
    } else if (name == "unset scalar") {
        In(64);
        a.GetValue(100);  // garbage too, which is not to blame
        const float garbage = b.GetValue(0);  // unset scalar
        a.SetValue(faulty ? 63 : 64, garbage);
        Out(a, 64);
    } else if (name == "padding lanes") {  // 61 elements, whose mask shares a byte with that of three garbage lanes
        DataCopyPad(a, x, {1, 61 * 4, 0, 0, 0}, {});  // padding lanes
        PipeBarrier<PIPE_ALL>(), Compares(b.ReinterpretCast<uint8_t>(), a, 0, CMPMODE::GE, 64);
        Select(a, b.ReinterpretCast<uint8_t>(), a, 0, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
        if (faulty) ReduceMin(a, a, b, 64);
        Out(a, 61);
    } else if (name == "rows of 9") {
        GlobalTensor<half> from = x.ReinterpretCast<half>(), to = y.ReinterpretCast<half>();
        DataCopyPad(a.ReinterpretCast<half>(), from, {4, 18, 0, 0, 0}, {});  // rows of 9
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(to, a.ReinterpretCast<half>(), faulty ? DataCopyExtParams{1, 72, 0, 0, 0} : DataCopyExtParams{4, 18, 0, 0, 0});
    } else if (name == "stale tail") {
        for (int tile = 0; tile < 2; ++tile) {
            const auto tensor = queue.AllocTensor<float>();
            In(32, 32 * tile), Adds(tensor, a, 0, faulty && tile ? 24 : 32), PipeBarrier<PIPE_ALL>();
            DataCopy(y[32 * tile], tensor, 32);  // stale tail
            PipeBarrier<PIPE_ALL>(), queue.FreeTensor(tensor);
        }
    } else if (name == "no address") {
        In(64), Out(a, 64), PipeBarrier<PIPE_ALL>();
        DataCopy(b, faulty ? GlobalTensor<float>() : x, 8);  // no address
    } else if (name == "left out") {
        In(64), Out(a, faulty ? 60 : 64);
    } else if (name == "no flag") {
        DataCopy(a, x, 64);
        if (!faulty) SetFlag<HardEvent::MTE2_V>(EVENT_ID0), WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        Adds(b, a, 0, 64);  // no flag
        Out(b, 64);
    } else if (name == "flag too early") {
        if (faulty) SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID1);
        DataCopy(a, x, 64);
        if (!faulty) SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID1);
        WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID1);
        DataCopy(y, a, 64);  // flag too early
    } else if (name == "refill") {
        In(32), Out(a, 32);
        if (!faulty) SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID0), WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID0);
        DataCopy(a, x[32], 32);  // refill
        Out(a, 32, 32);
    } else if (name == "two loads") {
        DataCopy(a, x[8], 56);
        if (!faulty) PipeBarrier<PIPE_MTE2>();
        DataCopy(a, x, 64);  // two loads
        Out(a, 64);
    } else if (name == "wrong queue kind") {
        TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> through;
        pipe.InitBuffer(through, 1, 256);
        const auto copy = [&](auto& via) {
            const auto tensor = via.template AllocTensor<float>();
            DataCopy(tensor, x, 64), via.EnQue(tensor), via.template DeQue<float>();
            DataCopy(y, tensor, 64);  // wrong queue kind
            via.FreeTensor(tensor);
        };
        faulty ? copy(queue) : copy(through);
    } else if (name == "shared bytes") {
        In(40, 24 * core), PipeBarrier<PIPE_ALL>();
        DataCopy(y[24 * core], a, core || faulty ? 40 : 24);  // shared bytes
    } else if (name == "no SyncAll") {
        In(32, 32 * core), DataCopy(shared[32 * core], a, 32), PipeBarrier<PIPE_ALL>();
        if (!faulty) SyncAll();
        if (core == 0) return;
        DataCopy(b, shared, 64);  // no SyncAll
        Out(b, 64);
    } else if (name == "rows of 126") {
        In(126, 126 * core), PipeBarrier<PIPE_ALL>();
        DataCopyPad(y[126 * core], a, {1, faulty ? 112U * 4 : 126U * 4, 0, 0, 0});  // rows of 126
        for (int column = 112; faulty && column < 126; ++column) y.SetValue(126 * core + column, a.GetValue(column));
    } else if (name == "never freed") {
        const auto tensor = queue.AllocTensor<float>();  // never freed
        if (!faulty) queue.FreeTensor(tensor);
        In(64), Out(a, 64);
    } else if (name == "other queue") {
        const auto tensor = queue.AllocTensor<float>();
        (faulty ? other : queue).FreeTensor(tensor);  // other queue
        In(64), Out(a, 64);
    } else if (name == "empty queue") {
        const auto tensor = queue.AllocTensor<float>();
        if (!faulty) queue.EnQue(tensor);
        queue.FreeTensor(queue.DeQue<float>());  // empty queue
        In(64), Out(a, 64);
    } else if (name == "unset flag") {
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(faulty ? EVENT_ID1 : EVENT_ID0);  // unset flag
        In(64), Out(a, 64);
    } else if (name == "lonely SyncAll") {
        if (core == 0 || !faulty) SyncAll();  // lonely SyncAll
        In(32, 32 * core), Out(a, 32, 32 * core);
    } else if (name == "bfloat16 Add") {
        const auto narrow = b.ReinterpretCast<bfloat16_t>();
        In(64);
        faulty ? Add(narrow, narrow, narrow, 8) : Add(b, a, a, 8);  // bfloat16 Add
        Out(a, 64);
    } else if (name == "wide mask") {
        In(64);
        Adds(a, a, 0, faulty ? 128 : 64, 1, {});  // wide mask
        Out(a, 64);
    } else if (name == "widened in place") {
        const auto narrow = b[faulty ? 0 : 64].ReinterpretCast<half>();
        In(64), Duplicate(narrow, 1, 128);
        Cast(b, narrow, RoundMode::CAST_NONE, 128);  // widened in place
        Out(a, 64);
    } else if (name == "one block of scratch") {
        In(64);
        Sinh(b, a, b[faulty ? 1016 : 960].ReinterpretCast<uint8_t>(), 64);  // one block of scratch
        Out(a, 64);
    } else if (name == "into the next") {  // its source runs into its destination, which is an overrun and no more
        In(64);
        Adds(b, a[960], 0, faulty ? 128 : 64);  // into the next
        Out(a, 64);
    } else if (name == "read by both") {
        if (core == 0) InitGlobalMemory(shared, 8, 0);
        SyncAll(), DataCopy(b, shared, 8), PipeBarrier<PIPE_ALL>();
        if (!faulty) SyncAll();
        if (core == 1) DataCopy(shared, b, 8);  // read by both
        In(32, 32 * core), Out(a, 32, 32 * core);
    } else if (name == "small pool") {
        TBufPool<TPosition::VECCALC> pool;
        pipe.InitBufPool(pool, 512);
        pool.InitBuffer(queue, 2, 256 + faulty);  // small pool
        In(64), Out(a, 64);
    } else if (name == "block sums") {
        In(64);
        BlockReduceSum(b[faulty ? 4 : 8], a, 1, 64, 1, 1, 8);  // block sums
        Out(a, 64);
    } else if (name == "half an element") {
        DataCopyPad(b, x, {1, faulty ? 6U : 8U, 0, 0, 0}, {});  // half an element
        In(64), Out(a, 64);
    } else if (name == "unset register") {
        In(64);
        if (!faulty) Compare(a, a, CMPMODE::EQ, 64, {});
        Select<float, SELMODE::VSEL_CMPMASK_SPR>(b, a, a, 1, {});  // unset register
        Out(b, 64);
    } else if (name == "five queues") {
        TQue<TPosition::VECIN, 1> queues[5];
        for (auto& each : queues) pipe.InitBuffer(each, faulty ? 2 : 1, 32);
        for (int turn = 0; turn < 10; ++turn) {
            auto& each = queues[turn % 5];
            each.FreeTensor(each.AllocTensor<float>());  // five queues
        }
        In(64), Out(a, 64);
    } else if (name == "freed early") {
        const auto tensor = queue.AllocTensor<float>();
        In(64), Adds(tensor, a, 0, 64);
        if (faulty) queue.FreeTensor(tensor);
        Adds(b, tensor, 0, 64);  // freed early
        if (!faulty) queue.FreeTensor(tensor);
        Out(b, 64);
    } else if (name == "pointer past") {
        const float* from = x.GetPhyAddr();
        float* to = y.GetPhyAddr();
        for (int index = 0; index < 64 + faulty; ++index) {
            const float value = from[index % 64];
            to[index] = value;  // pointer past
        }
    } else if (name == "pointer to the UB") {
        In(64);
        const float* from = reinterpret_cast<float*>(a.GetPhyAddr());
        float* to = reinterpret_cast<float*>(b.GetPhyAddr());
        for (int index = 0; index < 64; ++index) to[index] = from[faulty && index == 63 ? 64 : index];  // pointer to the UB
        Out(b, 64);
    } else if (name == "unset bound") {
        In(64), b.ReinterpretCast<int32_t>().SetValue(faulty ? 1 : 0, -1);
        const int bound = b.ReinterpretCast<int32_t>().GetValue(0);  // unset bound
        if (bound > 0) Trap();
        Out(a, 64);
    } else if (name == "cached write") {
        if (core == 0) shared.SetValue(0, 0);
        if (!faulty) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(shared);
        SyncAll(), In(32, 32 * core);
        Adds(a, a, shared.GetValue(0), 32);  // cached write
        Out(a, 32, 32 * core);
    } else if (name == "flushed too late") {
        if (core == 0) shared.SetValue(0, 0);
        if (!faulty) DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(shared);
        SyncAll(), DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(shared);
        DataCopyPad(b, shared, {1, 4, 0, 0, 0}, {});  // flushed too late
        In(32, 32 * core), Out(a, 32, 32 * core);
    } else if (name == "cached read") {
        InitGlobalMemory(shared, 8, 1), shared.GetValue(0), InitGlobalMemory(shared, 8, 0), In(64);
        if (!faulty) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(shared[3]);
        Adds(a, a, shared.GetValue(1), 64);  // cached read
        Out(a, 64);
    } else if (name == "written back over") {
        In(64), y.SetValue(0, 0);
        if (!faulty) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(y);
        DataCopy(y[8], a[8], 56);  // written back over
        PipeBarrier<PIPE_ALL>(), DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(y), Out(a, 8);
    } else if (name.rfind("soft sync", 0) == 0) {  // of cores 0 and 1, which core 2 takes no part in
        const auto counters = shared[128].ReinterpretCast<int32_t>();
        const auto copy = b[name == "soft sync, small" && faulty ? 1016 : 0].ReinterpretCast<int32_t>();
        if (core == 0) InitGlobalMemory(counters, name == "soft sync, unset" && faulty ? 8 : 24, 0);
        SyncAll(), In(32, 32 * core), DataCopy(shared[32 * core], a, 32), Out(a, 32, 32 * core);
        if (core == 2) return;
        if (name == "soft sync, count") SyncAll(counters, copy, faulty ? 4 : 2);  // soft sync, count
        if (name == "soft sync, absent") SyncAll(counters, copy, 2 + faulty);  // soft sync, absent
        if (name == "soft sync, small") SyncAll(counters, copy, 2);  // soft sync, small
        if (name == "soft sync, unset") SyncAll(counters, copy, 2);  // soft sync, unset
        if (name == "soft sync, outsider") SyncAll(counters, copy, 2);
        DataCopy(b, shared, name == "soft sync, outsider" && faulty ? 96 : 64);  // soft sync, outsider
    } else if (name == "every eighth") {
        In(64);
        for (int row = 0; row < 8; ++row) Out(a[8 * row], 8 - faulty, 8 * row);
    } else if (name == "dumps") {
        const uint32_t shape[] = {2, 3};
        In(3), DumpTensor(a, 1, 5, ShapeInfo(2, shape)), DumpAccChkPoint(x, 2, 8, 2);
        x.SetShapeInfo({1, shape}), DumpTensor(x, 3, 64, x.GetShapeInfo());
        In(64), Out(a, 64);
    } else if (name == "false check") {
        ASSERT(!faulty);  // false check
        In(64), Out(a, 64);
    } else if (name == "null pointer" || name == "for ever") {
        In(64), Out(a, 64);
        if (name == "null pointer" && faulty) *reinterpret_cast<volatile int*>(uintptr_t(core)) = 0;
        for (volatile bool again = faulty; again;) {}
    }
}
