// The register instructions that make masks, or that move lanes without computing.
#include "lanes.h"

namespace sim::reg {
namespace {
int64_t squeezedBytes = 0;  // by the latest Squeeze that keeps its count
}

void SetMask(Call call, Vector& mask, int stride, int64_t lanes, int every)
{
    const Step step(call, kBytes, Step::kTransfer);
    std::memset(mask.data, 0, kBytes);
    std::memset(mask.shadow, 0, sizeof(mask.shadow));
    for (int lane = 0; lane < lanes && lane * stride < kBytes; lane += every) mask.data[lane * stride] = 1;
}

void SpreadBits(Call call, Vector& mask, const Vector& bits, int firstByte, int width)
{
    const Step step(call, kBytes);
    for (int place = 0; place < kBytes; ++place) {
        const int byte = (firstByte + place / width / 8) % kBytes, bit = place / width % 8;
        mask.data[place] = bits.data[byte] >> bit & 1;
        mask.shadow[place] = ShadowOfBit(bits.shadow[byte], bit);
    }
}

void Choose(Call call, Operand dst, Operand chosen, Operand other, const Vector& mask)
{
    const int count = dst.Lanes();
    const Step step(call, count);
    if (machine.timingOnly) return;
    Words first, second;
    if (dst.type.size == 4 && dst.parts == 1 && IsDefined(mask) && ReadWords(chosen, first) &&
        ReadWords(other, second)) {
        for (int lane = 0; lane < count; ++lane) first[lane] = SelectsWord(mask, lane) ? first[lane] : second[lane];
        return WriteWords(dst, first);
    }
    Lane out[kBytes], others[kBytes], flags[kBytes];
    step.ReadLanes(chosen, out, count);
    step.ReadLanes(other, others, count);
    step.ReadMask(&mask, dst.Stride(), flags, count);
    for (int lane = 0; lane < count; ++lane) {
        if (!flags[lane].bits) out[lane] = others[lane];
        out[lane].Inherit(flags[lane]);
    }
    step.WriteLanes(dst, out);
}

void Interleave(Call call, Operand dst0, Operand dst1, Operand src0, Operand src1, bool undoes)
{
    const int count = dst0.Lanes();
    const Step step(call, count);
    if (machine.timingOnly) return;
    Lane in[2 * kBytes], out[2 * kBytes];
    step.ReadLanes(src0, in, count);
    step.ReadLanes(src1, in + count, count);
    for (int mixed = 0; mixed < 2 * count; ++mixed) {
        const int apart = mixed % 2 * count + mixed / 2;
        out[undoes ? apart : mixed] = in[undoes ? mixed : apart];
    }
    step.WriteLanes(dst0, out);
    step.WriteLanes(dst1, out + count);
}

// The lanes of the wider operand go with one half of the narrower's.
void Repack(Call call, Operand dst, Operand src, bool high)
{
    const int count = std::min(dst.Lanes(), src.Lanes());
    const Step step(call, count);
    if (machine.timingOnly) return;
    Lane in[kBytes], out[kBytes] = {};
    step.ReadLanes(src, in, src.Lanes());
    const int skippedIn = high ? src.Lanes() - count : 0, skippedOut = high ? dst.Lanes() - count : 0;
    for (int lane = 0; lane < count; ++lane) {
        const Lane& from = in[skippedIn + lane];
        out[skippedOut + lane] = {uint64_t(WholeOf(src.type, from.bits)), uint64_t(WholeOf(src.type, from.undefined)),
                                  from.origin};
    }
    step.WriteLanes(dst, out);
}

void Pick(Call call, Operand dst, Operand src, Operand indices, Predicate predicate)
{
    const int count = dst.Lanes();
    const Step step(call, count);
    if (machine.timingOnly) return;
    Lane in[kBytes], places[kBytes], out[kBytes];
    step.ReadLanes(src, in, count);
    step.ReadLanes(indices, places, count);
    for (int lane = 0; lane < count; ++lane) {
        out[lane] = in[places[lane].bits & (count - 1)];
        out[lane].Inherit(places[lane]);
    }
    step.WriteLanes(dst, out, predicate);
}

void Squeeze(Call call, Operand dst, Operand src, const Vector& mask, bool keepsCount)
{
    const int count = dst.Lanes();
    const Step step(call, count);
    Lane in[kBytes], flags[kBytes], out[kBytes] = {}, doubt{};
    step.ReadLanes(src, in, count);
    step.ReadMask(&mask, dst.Stride(), flags, count);
    int kept = 0;
    for (int lane = 0; lane < count; ++lane) {
        doubt.Inherit(flags[lane]);
        if (flags[lane].bits) {
            out[kept] = in[lane];
            out[kept++].Inherit(doubt);
        }
    }
    if (keepsCount) squeezedBytes = kept * dst.type.size;
    step.WriteLanes(dst, out);
}

void CountBefore(Call call, Operand dst, const Vector& mask)
{
    const int count = dst.Lanes();
    const Step step(call, count);
    Lane flags[kBytes], out[kBytes] = {};
    step.ReadMask(&mask, dst.Stride(), flags, count);
    for (int lane = 1; lane < count; ++lane) {
        out[lane] = out[lane - 1];
        out[lane].bits += flags[lane - 1].bits;
        out[lane].Inherit(flags[lane - 1]);
    }
    step.WriteLanes(dst, out);
}

int64_t& SqueezedTotal() { return Settings().squeezed; }

void StoreSqueezed(Call call, void* base, Operand src, Remainder& remainder, bool advances)
{
    StoreUnaligned(call, static_cast<uint8_t*>(base) + SqueezedTotal(), src, squeezedBytes, &remainder);
    if (advances) SqueezedTotal() += squeezedBytes;
}
}  // namespace sim::reg
