// Where the bytes of each load and store go.
#include "lanes.h"

namespace sim::reg {
namespace {
struct Transfer : Step {
    explicit Transfer(Call call) : Step(call, kBytes, kTransfer) {}
};

int SizeOf(const Operand& operand) { return operand.parts * kBytes; }

Bytes Part(const Bytes& bytes, int64_t first, int64_t size)
{
    Bytes part(size);
    if (size) CopyRange(part, 0, bytes, first, size);
    return part;
}

// A register's bytes as they lie in memory, where the halves of a lane are adjacent.
Bytes Contents(const Step& step, const Operand& operand)
{
    Bytes bytes(SizeOf(operand));
    const int run = operand.parts == 1 ? kBytes : operand.Stride();
    for (int at = 0; at < bytes.Size(); at += run) {
        const Vector& vector = operand.registers[at / run % operand.parts];
        const int first = at / run / operand.parts * run;
        std::copy_n(vector.data + first, run, &bytes.data[at]);
        std::copy_n(vector.shadow + first, run, &bytes.shadow[at]);
    }
    uint16_t fresh = 0;
    for (uint16_t& shadow : bytes.shadow) {
        if (shadow >> 8 != kNeverWritten) continue;
        if (!fresh) fresh = step.Garbage("stores a register that is not yet written");
        shadow = fresh;
    }
    return bytes;
}

void Fill(const Operand& operand, const Bytes& bytes)
{
    const int run = operand.parts == 1 ? kBytes : operand.Stride();
    for (int at = 0; at < SizeOf(operand); at += run) {
        Vector& vector = const_cast<Vector&>(operand.registers[at / run % operand.parts]);
        const int first = at / run / operand.parts * run;
        std::copy_n(&bytes.data[at], run, vector.data + first);
        std::copy_n(&bytes.shadow[at], run, vector.shadow + first);
    }
}

void TaintAs(Bytes& bytes, int64_t index, int size, const Lane& cause)
{
    if (cause.undefined) bytes.Taint(index, size, UndefinedFrom(cause.origin));
}

// Writes the elements of `size` bytes whose flags are set.
void DepositFlagged(const Step& step, Local at, Bytes bytes, int size, const Lane* flags, int64_t holder)
{
    const int count = bytes.Size() / size;
    for (int first = 0, end = 0; first < count; first = end + 1) {
        for (end = first; end < count && flags[end].bits; ++end) TaintAs(bytes, end, size, flags[end]);
        if (end > first)
            Deposit(step, at + first * size,
                    end - first == count ? bytes : Part(bytes, first * size, (end - first) * size), holder);
    }
}

// A block is taken whole if any of its lanes is set.
template <typename Where>
void FetchBlocks(const Step& step, const Operand& dst, const Vector& mask, Where where)
{
    Bytes bytes(kBytes);
    for (int block = 0; block < kBytes / kBlock; ++block) {
        const uint8_t* flags = mask.data + block * kBlock;
        const uint16_t* shadows = mask.shadow + block * kBlock;
        if (std::any_of(shadows, shadows + kBlock, [](uint16_t shadow) { return shadow & 1; }))
            bytes.Taint(block, kBlock, step.Garbage("is given a mask that is undefined"));
        else if (std::count(flags, flags + kBlock, 1))
            CopyRange(bytes, block * kBlock, Fetch(step, where(block), kBlock, dst.registers->number), 0, kBlock);
    }
    Fill(dst, bytes);
}

int64_t AddressOf(const void* pointer) { return static_cast<const uint8_t*>(pointer) - machine.core->ub.data; }

// Writes up to the last whole block, and keeps the rest in `remainder`, to go with the next bytes.
void DepositUnaligned(const Step& step, void* to, const Bytes& bytes, int itemSize, Remainder* remainder,
                      int64_t holder)
{
    if (!remainder) return Deposit(step, Resolve(step, to, itemSize, itemSize), bytes, holder);
    const int64_t held = remainder->address + remainder->size == AddressOf(to) ? remainder->size : 0;
    Bytes all(held + bytes.Size());
    std::copy_n(remainder->data, held, all.data.data());
    std::copy_n(remainder->shadow, held, all.shadow.data());
    if (bytes.Size()) CopyRange(all, held, bytes, 0, bytes.Size());
    const int64_t begin = AddressOf(to) - held;
    const int64_t end = begin + all.Size();
    const int64_t written = std::max<int64_t>(end / kBlock * kBlock - begin, 0);
    if (written)
        Deposit(step, Resolve(step, machine.core->ub.data + begin, itemSize, 1), Part(all, 0, written), holder);
    remainder->address = begin + written;
    remainder->size = all.Size() - written;
    remainder->holder = holder;
    if (remainder->size && begin >= 0 && end <= machine.ubSize)
        std::fill_n(&machine.core->ub.shadow[remainder->address], remainder->size,
                    step.Garbage("leaves its last bytes to StoreUnAlignPost"));
    std::copy(all.data.begin() + written, all.data.end(), remainder->data);
    std::copy(all.shadow.begin() + written, all.shadow.end(), remainder->shadow);
}
}  // namespace

void Load(Call call, Operand dst, const void* from, Distribution d)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const int elements = SizeOf(dst) / d.size / d.spread;
    const Bytes in =
        Fetch(step, Resolve(step, from, dst.type.size, d.alignment), elements * d.step * d.size, dst.registers->number);
    if (d.spread == 1 && d.step == 1) return Fill(dst, in);
    Bytes out(SizeOf(dst));
    for (int element = 0; element < elements; ++element) {
        for (int copy = 0; copy < (d.repeats ? d.spread : 1); ++copy)
            CopyRange(out, (element * d.spread + copy) * d.size, in, element * d.step * d.size, d.size);
    }
    Fill(dst, out);
}

void LoadPair(Call call, Operand even, Operand odd, const void* from, int size)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    Vector both[2];
    Fill({both, 2, {"", 2 * size}},
         Fetch(step, Resolve(step, from, even.type.size, kBlock), 2 * kBytes, even.registers->number));
    const_cast<Vector&>(*even.registers) = both[0];
    const_cast<Vector&>(*odd.registers) = both[1];
}

void LoadBlocks(Call call, Operand dst, const void* from, int64_t stride, const Vector& mask)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const Local at = Resolve(step, from, dst.type.size, kBlock);
    FetchBlocks(step, dst, mask, [&](int block) { return at + block * stride * kBlock; });
}

void GatherBlocks(Call call, Operand dst, const void* base, Operand offsets, const Vector& mask)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const Local at = Resolve(step, base, dst.type.size, kBlock);
    Lane places[kBytes / kBlock];
    step.ReadLanes(offsets, places, kBytes / kBlock);
    FetchBlocks(step, dst, mask, [&](int block) {
        step.Aligned(at + places[block].bits);
        return at + places[block].bits;
    });
}

void Gather(Call call, Operand dst, const void* base, int size, Operand indices, const Vector& mask)
{
    const int count = std::min(dst.Lanes(), indices.Lanes());
    const Step step(call, count);
    if (machine.timingOnly) return;
    const Local at = Resolve(step, base, size, size);
    Lane places[kBytes], flags[kBytes];
    step.ReadLanes(indices, places, count);
    step.ReadMask(&mask, dst.Stride(), flags, count);
    Bytes out(SizeOf(dst));
    for (int lane = 0; lane < count; ++lane) {
        if (flags[lane].bits && !places[lane].undefined)
            CopyRange(out, lane * dst.type.size,
                      Fetch(step, at + places[lane].bits * size, size, dst.registers->number), 0, size);
        if (flags[lane].bits) TaintAs(out, lane, dst.type.size, places[lane]);
        TaintAs(out, lane, dst.type.size, flags[lane]);
    }
    Fill(dst, out);
}

void LoadMask(Call call, Vector& mask, const void* from, int size)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const Bytes in = Fetch(step, Resolve(step, from, 1, std::min<int>(size, kBlock)), size, mask.number);
    for (int place = 0; place < kBytes; ++place) {
        const int bit = place * size / kBlock;
        mask.data[place] = in.data[bit / 8] >> bit % 8 & 1;
        mask.shadow[place] = ShadowOfBit(in.shadow[bit / 8], bit % 8);
    }
}

void Prime(Remainder& remainder, const void* from) { remainder.address = AddressOf(from) / kBlock * kBlock; }

void LoadUnaligned(Call call, Operand dst, const void* from, Remainder* remainder, int64_t advance)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const Local at = Resolve(step, from, dst.type.size, std::min(dst.type.size, 4));
    Bytes bytes = Fetch(step, at, SizeOf(dst), dst.registers->number);
    if (remainder && at.address % kBlock && remainder->address != at.address / kBlock * kBlock)
        bytes.Taint(0, kBlock - at.address % kBlock,
                    step.Garbage("starts in a block that LoadUnAlignPre has not fetched"));
    if (remainder) Prime(*remainder, static_cast<const uint8_t*>(from) + advance);
    Fill(dst, bytes);
}

void Store(Call call, void* to, Operand src, int laneBytes, int keptBytes, const Vector& mask)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const int count = SizeOf(src) / laneBytes;
    Lane flags[kBytes];
    step.ReadMask(&mask, kBytes / count, flags, count);
    Bytes bytes = Contents(step, src);
    for (int lane = 1; lane < count && keptBytes < laneBytes; ++lane)
        CopyRange(bytes, lane * keptBytes, bytes, lane * laneBytes, keptBytes);
    bytes.data.resize(count * keptBytes);
    bytes.shadow.resize(count * keptBytes);
    DepositFlagged(step, Resolve(step, to, keptBytes, kBlock), std::move(bytes), keptBytes, flags,
                   src.registers->number);
}

void StoreFirst(Call call, void* to, Operand src, int size)
{
    const Transfer step(call);
    if (!machine.timingOnly)
        Deposit(step, Resolve(step, to, size, size), Part(Contents(step, src), 0, size), src.registers->number);
}

void StorePair(Call call, void* to, Operand even, Operand odd, int size)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const Vector both[2] = {*even.registers, *odd.registers};
    Deposit(step, Resolve(step, to, size, kBlock), Contents(step, {both, 2, {"", 2 * size}}), even.registers->number);
}

void StoreBlocks(Call call, void* to, Operand src, int64_t stride, const Vector& mask)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    const int size = src.type.size;
    const Local at = Resolve(step, to, size, kBlock);
    const Bytes bytes = Contents(step, src);
    Lane flags[kBytes];
    step.ReadMask(&mask, size, flags, src.Lanes());
    for (int first = 0; first < kBytes; first += kBlock)
        DepositFlagged(step, at + first * stride, Part(bytes, first, kBlock), size, flags + first / size,
                       src.registers->number);
}

// Of 8-bit elements, only the even ones are stored.
void Scatter(Call call, void* base, Operand src, Operand indices, const Vector& mask)
{
    const int count = std::min(src.Lanes(), indices.Lanes()), size = src.type.size, spacing = size == 1 ? 2 : 1;
    const Step step(call, count);
    if (machine.timingOnly) return;
    const Local at = Resolve(step, base, size, size);
    const Bytes bytes = Contents(step, src);
    Lane places[kBytes], flags[kBytes];
    step.ReadLanes(indices, places, count);
    step.ReadMask(&mask, src.Stride() * spacing, flags, count);
    for (int lane = 0; lane < count; ++lane) {
        if (flags[lane].bits && places[lane].undefined) {
            const auto& [site, cause] = machine.origins[places[lane].origin];
            return Report("uninitialised", site, {}, cause + ", and Scatter takes that as an index", step.site);
        }
        if (flags[lane].bits)
            DepositFlagged(step, at + places[lane].bits * size, Part(bytes, lane * spacing * size, size), size,
                           flags + lane, src.registers->number);
    }
}

void StoreMask(Call call, void* to, const Vector& mask, int size, Remainder* remainder)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    Bytes bytes(size);
    for (int bit = 0; bit < 8 * size; ++bit) {
        const int place = bit * kBlock / size;
        bytes.data[bit / 8] |= (mask.data[place] & 1) << bit % 8;
        if (mask.shadow[place] & 1)
            bytes.shadow[bit / 8] = (mask.shadow[place] & 0xFF00) | (bytes.shadow[bit / 8] & 0xFF) | 1 << bit % 8;
    }
    Resolve(step, to, 1, size);
    DepositUnaligned(step, to, bytes, 1, remainder, mask.number);
}

void StoreUnaligned(Call call, void* to, Operand src, int64_t size, Remainder* remainder)
{
    const Transfer step(call);
    if (machine.timingOnly) return;
    step.Require(size <= SizeOf(src), "a count of bytes", size, "at most those of the register");
    const Bytes bytes = Part(Contents(step, src), 0, std::min<int64_t>(size, SizeOf(src)));
    DepositUnaligned(step, to, bytes, src.type.size, remainder, src.registers->number);
}

void Flush(Call call, Remainder& remainder)
{
    const Transfer step(call);
    Bytes bytes(std::exchange(remainder.size, 0));
    if (!bytes.Size()) return;
    std::copy_n(remainder.data, bytes.Size(), bytes.data.data());
    std::copy_n(remainder.shadow, bytes.Size(), bytes.shadow.data());
    Deposit(step, Resolve(step, machine.core->ub.data + remainder.address, 1, 1), bytes, remainder.holder);
}
}  // namespace sim::reg
