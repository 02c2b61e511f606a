// More kernels for `Instructions`: the high-level functions, and the ways to get a buffer.
void Kernels::Library(const std::string& name, int variant)
{
    const auto scratch = b[512].ReinterpretCast<uint8_t>();
    if (name == "Clamp") ClampMax(b, a, 5, 128), ClampMin(b[128], a[128], scratch, -5, 128);
    if (name == "Gelu") Gelu(b, a, 256);
    if (name == "FasterGelu") FasterGelu<float, true>(b, a, scratch, 256);
    if (name == "Silu") Silu(b, a, 256);
    if (name == "Swish") Swish(b, a, 256, 0.5f);
    if (name == "TaylorExp") Exp<float, 0>(b, a, 128), Exp<float, 12>(b[128], a[128], scratch, 128);
    if (name == "PowerOfScalar") Power(b, 2.0f, a, 256), Axpy(b, a, 0, scratch, 256);
    if (name == "SumAndMean") Sum(b, a, {3, 16, 13}), Mean(b[8], a, scratch, {3, 16, 13});

    using Pattern::Reduce::AR, Pattern::Reduce::RA;
    const uint32_t shape[] = {4, 5};
    if (name == "Patterns") {
        ReduceSum<float, AR>(b, a, scratch, shape, true), ReduceMax<float, RA>(b[8], a, shape, true);
        ReduceMean<float, RA>(b[16], a, shape, true), ReduceProd<float, RA, true>(b[24], a, shape, true);
    }
}

void Kernels::Resources(const std::string& name)
{
    if (name == "InPlace") {
        TQue<TPosition::VECIN, 0> queue;
        LocalTensor<float> tiles[2], rest;
        pipe.InitBuffer(queue, 2, 512);
        for (int tile = 0; tile < 2; ++tile) {
            queue.AllocTensor(tiles[tile]), DataCopy(tiles[tile], x[128 * tile], 128);
            tiles[tile].SetUserTag(tile), queue.EnQue(tiles[tile]);
        }
        for (auto& tile : tiles) {
            queue.DeQue(tile), rest.SetAddrWithOffset(b, 128 * tile.GetUserTag());
            Adds(rest, tile, 0, 128), queue.FreeTensor(tile);
        }
    }
    if (name == "Pools") {  // two of 128 KiB fit only because they share their bytes
        TBufPool<TPosition::VECCALC> pools[2];
        pipe.InitBufPool(pools[0], 128 << 10), pipe.InitBufPool(pools[1], 128 << 10, pools[0]);
        for (int part = 0; part < 2; ++part) {
            TBuf<> buffer;
            pools[part].InitBuffer(buffer, 128 << 10), DataCopy(buffer.Get<float>(), x[128 * part], 128);
            DataSyncBarrier<MemDsbT::ALL>(), Adds(b[128 * part], buffer.Get<float>(), 0, 128), pools[part].Reset();
        }
    }
    if (name == "Stack") {
        LocalTensor<float> spare;
        PopStackBuffer<float, TPosition::VECCALC>(spare), b.SetValue(0, spare.GetLength());
    }
    for (int turn = 0; name == "TwoPipes" && turn < 2; ++turn) {
        TPipe own;
        TBuf<> large;
        own.InitBuffer(large, 128 << 10);
    }
}
