// Takes registers apart into lanes, and puts them together again.
#include "lanes.h"

namespace sim::reg {
namespace {
template <typename Word>
void Unpack(const Vector& vector, Lane* lanes, int count, int shift)
{
    Word words[kBytes / sizeof(Word)];
    std::memcpy(words, vector.data, kBytes);
    for (int lane = 0; lane < count; ++lane) {
        if (shift)
            lanes[lane].bits |= uint64_t(words[lane]) << shift;
        else
            lanes[lane] = {words[lane]};
    }
}

template <typename Word>
bool Pack(Vector& vector, const Lane* lanes, int shift)
{
    Word words[kBytes / sizeof(Word)];
    uint64_t undefined = 0;
    for (size_t lane = 0; lane < kBytes / sizeof(Word); ++lane) {
        words[lane] = lanes[lane].bits >> shift;
        undefined |= lanes[lane].undefined;
    }
    std::memcpy(vector.data, words, kBytes);
    return undefined;
}
}  // namespace

bool IsDefined(const Vector& vector) { return IsAllZero(vector.shadow, kBytes); }

bool ReadWords(const Operand& operand, Words& words)
{
    if (!operand.parts) {
        words.fill(operand.bits);
        return true;
    }
    std::memcpy(words.data(), operand.registers->data, kBytes);
    return IsDefined(*operand.registers);
}

void WriteWords(const Operand& operand, const Words& words)
{
    Vector& vector = const_cast<Vector&>(*operand.registers);
    std::memcpy(vector.data, words.data(), kBytes);
    std::memset(vector.shadow, 0, sizeof(vector.shadow));
}

void Step::ReadLanes(const Operand& operand, Lane* lanes, int count) const
{
    if (!operand.parts) {
        for (int lane = 0; lane < count; ++lane) lanes[lane] = {operand.bits, 0, 0};
        return;
    }
    constexpr decltype(&Unpack<uint8_t>) kUnpackers[] = {Unpack<uint8_t>, Unpack<uint16_t>, Unpack<uint32_t>,
                                                         Unpack<uint64_t>};
    const int stride = operand.Stride(), held = std::min(count, operand.Lanes());
    std::fill(lanes + held, lanes + count, kZero);
    uint8_t fresh = 0;
    for (int part = 0; part < operand.parts; ++part) {
        const Vector& vector = operand.registers[part];
        kUnpackers[__builtin_ctz(stride)](vector, lanes, held, 8 * stride * part);
        for (int byte = 0, end = IsDefined(vector) ? 0 : held * stride; byte < end; ++byte) {
            const uint16_t shadow = vector.shadow[byte];
            if (!shadow) continue;
            if (shadow >> 8 == kNeverWritten && !fresh)
                fresh = Garbage("reads a register that is not yet written") >> 8;
            Lane& lane = lanes[byte / stride];
            lane.undefined |= uint64_t(shadow & 0xFF) << 8 * (part * stride + byte % stride);
            lane.origin = shadow >> 8 == kNeverWritten ? fresh : shadow >> 8;
        }
    }
}

void Step::ReadMask(const Vector* mask, int stride, Lane* flags, int count) const
{
    if (!mask) {
        std::fill_n(flags, count, Lane{1});
        return;
    }
    ReadLanes({mask, 1, {"", stride, Type::kUnsigned}}, flags, count);
    for (int lane = 0; lane < count; ++lane) {
        flags[lane].bits &= 1;
        flags[lane].undefined &= 1;
    }
}

void Step::WriteLanes(const Operand& operand, const Lane* lanes) const
{
    constexpr decltype(&Pack<uint8_t>) kPackers[] = {Pack<uint8_t>, Pack<uint16_t>, Pack<uint32_t>, Pack<uint64_t>};
    const int stride = operand.Stride();
    for (int part = 0; part < operand.parts; ++part) {
        Vector& vector = const_cast<Vector&>(operand.registers[part]);
        const bool isTainted = kPackers[__builtin_ctz(stride)](vector, lanes, 8 * stride * part);
        std::memset(vector.shadow, 0, sizeof(vector.shadow));
        for (int byte = 0; isTainted && byte < kBytes; ++byte) {
            const Lane& lane = lanes[byte / stride];
            if (const uint8_t undefined = lane.undefined >> 8 * (part * stride + byte % stride))
                vector.shadow[byte] = lane.origin << 8 | undefined;
        }
    }
}

void Step::WriteLanes(const Operand& operand, Lane* lanes, Predicate predicate) const
{
    Lane flags[kBytes], old[kBytes];
    const int count = operand.Lanes();
    ReadMask(predicate.mask, operand.Stride(), flags, count);
    if (predicate.merges) ReadLanes(operand, old, count);
    for (int lane = 0; lane < count; ++lane) {
        if (!flags[lane].bits) lanes[lane] = predicate.merges ? old[lane] : kZero;
        lanes[lane].Inherit(flags[lane]);
    }
    WriteLanes(operand, lanes);
}

double RealOf(const Type& type, uint64_t bits)
{
    switch (type.kind) {
        case Type::kFloat: return type.size == sizeof(float) ? BitCast<float>(bits) : BitCast<double>(bits);
        case Type::kHalf: return BitCast<Float16<5>>(bits);
        case Type::kBfloat16: return BitCast<Float16<8>>(bits);
        case Type::kSmall: return Decoded(type.format, bits);
        default: return WholeOf(type, bits);
    }
}

Whole WholeOf(const Type& type, uint64_t bits)
{
    const int spare = 64 - 8 * type.size;
    return type.kind == Type::kSigned ? Whole(int64_t(bits << spare) >> spare) : Whole(bits << spare >> spare);
}

uint64_t BitsOf(const Type& type, double value)
{
    switch (type.kind) {
        case Type::kFloat:
            return type.size == sizeof(float) ? BitCast<uint32_t>(float(value)) : BitCast<uint64_t>(value);
        case Type::kHalf: return Float16<5>(value).bits;
        case Type::kBfloat16: return Float16<8>(value).bits;
        default: return int64_t(value);
    }
}
}  // namespace sim::reg
