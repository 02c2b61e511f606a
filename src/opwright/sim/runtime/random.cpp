// The Philox-4x32 generator of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#include "machine.h"
#include "opwright/numbers.h"

namespace sim {
namespace {
using Words = std::array<uint32_t, 4>;

Words Philox(Words words, uint32_t key0, uint32_t key1, int rounds)
{
    for (int round = 0; round < rounds; ++round) {
        const uint64_t first = uint64_t(0xD2511F53) * words[0], second = uint64_t(0xCD9E8D57) * words[2];
        words = {uint32_t(second >> 32) ^ words[1] ^ key0, uint32_t(second), uint32_t(first >> 32) ^ words[3] ^ key1,
                 uint32_t(first)};
        key0 += 0x9E3779B9;
        key1 += 0xBB67AE85;
    }
    return words;
}
}  // namespace

void FillRandomly(const Instruction& instruction, Local dst, const uint32_t* key, const uint32_t* counter, int rounds,
                  int64_t rows, int64_t columns, int64_t stride, bool asFloats)
{
    unsigned __int128 first;
    std::memcpy(&first, counter, sizeof(first));
    for (const Batch& batch : instruction.Split(Lanes::First(rows * columns), sizeof(uint32_t))) {
        Bytes out(batch.Count() * sizeof(uint32_t));
        for (int64_t index = 0, end = batch.Count(); index < end; ++index) {
            const int64_t place = index / columns * stride + index % columns;
            const uint32_t bits = Philox(BitCast<Words>(first + place / 4), key[0], key[1], rounds)[place % 4];
            if (asFloats)
                out.Set(index, (bits & 0x7FFFFF) * 0x1p-23f);
            else
                out.Set(index, bits);
        }
        instruction.Write(Strided{dst}, batch, out);
    }
}
}  // namespace sim
