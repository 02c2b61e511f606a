// The register instructions that compute: element-wise ones, conversions and reductions.
#include "lanes.h"
#include "opwright/control.h"

namespace sim::reg {
namespace {
double FlushedIn(const Type& type, double x)
{
    const double leastNormal = type.kind == Type::kHalf ? 0x1p-14 : 0x1p-126;
    const bool isSubnormal = std::fabs(x) < leastNormal && std::fabs(RealOf(type, BitsOf(type, x))) < leastNormal;
    return isSubnormal ? std::copysign(0.0, x) : x;
}

void Spread(const Formula& formula, const Type& type, Lane& out, const Lane& a, const Lane& b, const Lane& c)
{
    out.origin = b.undefined ? b.origin : c.origin;
    if (a.undefined) out.origin = a.origin;
    const uint64_t either = a.undefined | b.undefined;
    switch (formula.spread) {
        case Formula::kAsAnd: out.undefined = either & (a.bits | a.undefined) & (b.bits | b.undefined); break;
        case Formula::kAsOr: out.undefined = either & (~a.bits | a.undefined) & (~b.bits | b.undefined); break;
        case Formula::kInPlace: out.undefined = either; break;
        case Formula::kAsShift:
            out.undefined = b.undefined ? ~0ULL : formula.whole(WholeOf(type, a.undefined), b.bits, 0);
            break;
        default: out.undefined = ~0ULL;
    }
}

// The usual case, at a third of the cost: defined lanes of float32. The result is whether it applies.
bool MapFloats(const Formula& formula, const Operand& dst, std::initializer_list<Operand> sources, Predicate predicate)
{
    const auto isFloat32 = [](const Operand& operand) {
        return operand.type.kind == Type::kFloat && operand.type.size == 4;
    };
    if (!isFloat32(dst) || predicate.merges || !IsDefined(*predicate.mask)) return false;
    Words in[3] = {}, out;
    for (const Operand& source : sources) {
        if (!isFloat32(source) || !ReadWords(source, in[&source - sources.begin()])) return false;
    }
    const bool flushes = formula.flushes && machine.flushes;
    const auto kept = [=](float x) { return flushes && std::fabs(x) < 0x1p-126f ? std::copysign(0.0f, x) : x; };
    for (size_t lane = 0; lane < out.size(); ++lane) {
        const auto real = [&](int place) { return BitCast<float>(in[place][lane]); };
        const bool isSet = SelectsWord(*predicate.mask, lane);
        out[lane] = isSet ? BitCast<uint32_t>(kept(formula.real(kept(real(0)), kept(real(1)), real(2)))) : 0;
    }
    WriteWords(dst, out);
    return true;
}

// Likewise for defined lanes of 32-bit integers.
bool MapWords(const Formula& formula, const Operand& dst, std::initializer_list<Operand> sources, Predicate predicate)
{
    const auto isWord = [](const Operand& operand) {
        return operand.type.size == 4 && (operand.type.kind == Type::kSigned || operand.type.kind == Type::kUnsigned);
    };
    if (!isWord(dst) || predicate.merges || !IsDefined(*predicate.mask)) return false;
    Words in[3] = {}, out;
    int64_t kept[3] = {};  // the bits of a lane that has been widened with its sign
    for (const Operand& source : sources) {
        const int place = &source - sources.begin();
        if (!isWord(source) || !ReadWords(source, in[place])) return false;
        kept[place] = source.type.kind == Type::kSigned ? -1 : int64_t(UINT32_MAX);
    }
    for (size_t lane = 0; lane < out.size(); ++lane) {
        const auto whole = [&](int place) { return int32_t(in[place][lane]) & kept[place]; };
        out[lane] = SelectsWord(*predicate.mask, lane) ? formula.whole(whole(0), whole(1), whole(2)) : 0;
    }
    WriteWords(dst, out);
    return true;
}

Whole Least(const Type& type) { return type.kind == Type::kSigned ? -(Whole(1) << (8 * type.size - 1)) : 0; }
Whole Most(const Type& type) { return Least(type) + (Whole(1) << 8 * type.size) - 1; }

uint64_t ToInteger(const Type& to, long double value, RoundMode rounding, bool saturates)
{
    if (value != value) return 0;
    const long double whole = RoundToInteger(value, rounding);
    if (std::fabs(whole) < 0x1p62L)
        return saturates ? std::clamp<Whole>(int64_t(whole), Least(to), Most(to)) : int64_t(whole);
    if (!saturates && std::isfinite(whole)) return Whole(std::fmod(whole, 0x1p64L));
    if (whole >= Most(to)) return Most(to);
    return whole <= Least(to) ? Least(to) : Whole(whole);
}

uint64_t Converted(const Type& to, const Type& from, uint64_t bits, RoundMode rounding, bool saturates)
{
    if (to.kind == Type::kSmall) return Encoded(to.format, RealOf(from, bits), rounding, saturates);
    if (!to.IsFloat() && !from.IsFloat()) {
        const Whole whole = WholeOf(from, bits);
        return saturates || to.size > from.size ? std::clamp(whole, Least(to), Most(to)) : whole;
    }
    if (to.kind == Type::kFloat && from.IsFloat()) return BitsOf(to, RealOf(from, bits));
    const long double value = from.IsFloat() ? RealOf(from, bits) : (long double)WholeOf(from, bits);
    if (!to.IsFloat()) return ToInteger(to, value, rounding, saturates);
    if (to.kind == Type::kFloat) return BitsOf(to, RoundToDigits(value, 24, -149, rounding));
    const auto narrowed = [&](auto zero) {
        const auto rounded = sim::Convert<decltype(zero)>(float(value), rounding);
        return (saturates ? Saturated(rounded) : rounded).bits;
    };
    return to.kind == Type::kHalf ? narrowed(half()) : narrowed(bfloat16_t());
}

// Two neighbouring lanes on one side share a byte on the other.
void ConvertPairs(const Step& step, Operand dst, Operand src, int layout, RoundMode rounding, Predicate predicate)
{
    constexpr int kPairs = kBytes / 4;
    Lane in[kBytes], flags[kBytes], out[kBytes];
    step.ReadLanes(src, in, src.Lanes());
    step.ReadMask(predicate.mask, src.Stride(), flags, src.Lanes());
    step.ReadLanes(predicate.merges ? dst : Operand{nullptr, 0, dst.type}, out, dst.Lanes());
    for (int lane = 0; lane < 2 * kPairs; ++lane) {
        const int byte = lane / 2 * 4 + layout, shift = lane % 2 * 4, from = dst.type.IsPaired() ? lane : byte;
        Lane& result = out[dst.type.IsPaired() ? byte : lane];
        if (flags[from].bits) {
            if (dst.type.IsPaired())
                result.bits = (result.bits & ~(15 << shift)) |
                              Converted(dst.type, src.type, in[from].bits, rounding, false) << shift;
            else
                result = {Converted(dst.type, src.type, in[from].bits >> shift, rounding, false)};
            result.Inherit(in[from]);
        }
        result.Inherit(flags[from]);
    }
    step.WriteLanes(dst, out);
}

// The few instructions that take complex numbers are known by their names.
uint64_t OfComplex(std::string_view name, const Type& to, const Type& type, uint64_t left, uint64_t right)
{
    const bool isLong = type.size == sizeof(Complex<float>);
    const auto number = [=](uint64_t bits) -> Complex<double> {
        if (isLong) return BitCast<Complex<float>>(bits);
        return BitCast<Complex<half>>(bits);
    };
    const Complex<double> a = number(left), b = number(right);
    const auto is = [=](std::string_view stem) { return name.find(stem) != name.npos; };
    if (is("Abs")) return BitsOf(to, std::hypot(a.real, a.imag));
    const Complex<double> result = [&] {
        if (is("Add")) return a + b;
        if (is("Sub")) return a - b;
        return is("Mul") ? a * b : a / b;
    }();
    return isLong ? BitCast<uint64_t>(Complex<float>(result)) : BitCast<uint64_t>(Complex<half>(result));
}

// Combines two neighbouring lanes. A sum is rounded at each level, and of two equal extremes the first is kept.
Lane Folded(Fold fold, const Type& type, const Lane& a, const Lane& b, bool& takesSecond)
{
    Lane out = a;
    takesSecond = false;
    if (type.IsFloat()) {
        const double x = RealOf(type, a.bits), y = RealOf(type, b.bits), sign = fold == Fold::Max ? 1 : -1;
        const bool isBeyond = sign * y > sign * x || (x == y && std::signbit(sign * x) && !std::signbit(sign * y));
        takesSecond = x == x && (y != y || isBeyond);
        if (fold == Fold::Sum) out.bits = BitsOf(type, x + y);
    } else {
        const Whole x = WholeOf(type, a.bits), y = WholeOf(type, b.bits);
        takesSecond = fold == Fold::Max ? y > x : y < x;
        if (fold == Fold::Sum) out.bits = x + y;
    }
    if (fold != Fold::Sum && takesSecond) out.bits = b.bits;
    out.Inherit(a);
    out.Inherit(b);
    return out;
}

uint64_t Identity(Fold fold, const Type& type)
{
    if (fold == Fold::Sum) return 0;
    if (type.IsFloat()) return BitsOf(type, fold == Fold::Max ? -INFINITY : INFINITY);
    return fold == Fold::Max ? Least(type) : Most(type);
}
}  // namespace

void Map(Call call, const Formula& formula, Operand dst, std::initializer_list<Operand> sources, Predicate predicate)
{
    const int count = dst.Lanes();
    const Step step(call, count);
    if (machine.timingOnly) return;
    Lane in[3][kBytes], out[kBytes];
    Type types[3];
    const Type& type = sources.begin()->type;
    step.Takes(type);
    if (type.IsFloat() ? !formula.real : !formula.whole) return;  // reported already
    if (MapFloats(formula, dst, sources, predicate) || MapWords(formula, dst, sources, predicate)) return;
    for (size_t place = 0; place < 3; ++place) {
        const Operand& source = place < sources.size() ? sources.begin()[place] : Operand{nullptr, 0, type};
        step.ReadLanes(source, in[place], count);
        types[place] = source.type;
    }
    const bool flushes = formula.flushes && machine.flushes;
    for (int lane = 0; lane < count; ++lane) {
        const Lane &a = in[0][lane], &b = in[1][lane], &c = in[2][lane];
        if (type.kind == Type::kComplex) {
            out[lane] = {OfComplex(call.name, dst.type, type, a.bits, b.bits)};
        } else if (type.IsFloat()) {
            const auto real = [&](const Lane& x) { return RealOf(type, x.bits); };
            const double result =
                flushes ? FlushedIn(type, formula.real(FlushedIn(type, real(a)), FlushedIn(type, real(b)), 0))
                        : formula.real(real(a), real(b), real(c));
            out[lane] = {BitsOf(dst.type, result)};
        } else {
            out[lane] = {
                uint64_t(formula.whole(WholeOf(type, a.bits), WholeOf(types[1], b.bits), WholeOf(types[2], c.bits)))};
        }
        if (a.undefined | b.undefined | c.undefined) Spread(formula, type, out[lane], a, b, c);
    }
    step.WriteLanes(dst, out, predicate);
}

// The mask goes with the source's lanes.
void Convert(Call call, Operand dst, Operand src, Casting casting, Predicate predicate)
{
    const int count = std::min(dst.Lanes(), src.Lanes()), fromStep = src.Lanes() / count, toStep = dst.Lanes() / count;
    const Step step(call, count);
    if (machine.timingOnly) return;
    Lane in[kBytes], flags[kBytes], out[kBytes];
    step.ReadLanes(src, in, src.Lanes());
    step.ReadMask(predicate.mask, src.Stride(), flags, src.Lanes());
    step.ReadLanes(predicate.merges ? dst : Operand{nullptr, 0, dst.type}, out, dst.Lanes());
    const bool saturates = Saturates(casting.saturates, dst.type.IsFloat());
    const int layout = std::max(casting.layout, 0);
    step.Require(
        layout < fromStep * toStep * (dst.type.IsPaired() || src.type.IsPaired() ? 2 : 1) || fromStep == toStep,
        "layoutMode", layout, "below the ratio of the sizes");
    const RoundMode rounding = casting.rounding == RoundMode::UNKNOWN ? RoundMode::CAST_RINT : casting.rounding;
    if (dst.type.IsPaired() || src.type.IsPaired())
        return ConvertPairs(step, dst, src, layout % 4, rounding, predicate);
    for (int lane = 0; lane < count; ++lane) {
        const int from = lane * fromStep + layout % fromStep;
        Lane& result = out[lane * toStep + layout % toStep];
        if (flags[from].bits) {
            result = {Converted(dst.type, src.type, in[from].bits, rounding, saturates)};
            result.Inherit(in[from]);
        }
        result.Inherit(flags[from]);
    }
    step.WriteLanes(dst, out);
}

void Reduce(Call call, Fold fold, int groupBytes, Operand dst, Operand src, const Vector& mask)
{
    const int count = src.Lanes(), group = groupBytes / src.Stride();
    const Step step(call, count);
    if (machine.timingOnly) return;
    step.Takes(src.type);
    Lane lanes[kBytes], flags[kBytes], out[kBytes] = {};
    int places[kBytes];
    step.ReadLanes(src, lanes, count);
    step.ReadMask(&mask, src.Stride(), flags, count);
    for (int lane = 0; lane < count; ++lane) {
        if (!src.type.IsFloat()) lanes[lane].bits = WholeOf(src.type, lanes[lane].bits);  // a sum may be wider
        if (!flags[lane].bits) lanes[lane] = {Identity(fold, dst.type)};
        lanes[lane].Inherit(flags[lane]);
        places[lane] = lane;
    }
    for (int left = count; left > count / group; left /= 2) {
        for (int lane = 0; lane < left / 2; ++lane) {
            bool takesSecond;
            lanes[lane] = Folded(fold, dst.type, lanes[2 * lane], lanes[2 * lane + 1], takesSecond);
            places[lane] = places[2 * lane + takesSecond];
        }
    }
    std::copy_n(lanes, count / group, out);
    if (group == count && fold != Fold::Sum) {
        out[1] = {uint64_t(places[0])};
        out[1].Inherit(out[0]);
    }
    step.WriteLanes(dst, out);
}

void Count(Call call, Operand dst, Operand src, int first, bool accumulates, const Vector& mask)
{
    const Step step(call, kBytes);
    if (machine.timingOnly) return;
    Lane values[kBytes], flags[kBytes], bins[kBytes], doubt{};
    uint64_t counts[kBytes] = {};
    step.ReadLanes(src, values, kBytes);
    step.ReadMask(&mask, 1, flags, kBytes);
    step.ReadLanes(dst, bins, dst.Lanes());
    for (int lane = 0; lane < kBytes; ++lane) {
        if (flags[lane].bits) {
            ++counts[values[lane].bits];
            doubt.Inherit(values[lane]);
        }
        doubt.Inherit(flags[lane]);
    }
    for (int value = 1; accumulates && value < kBytes; ++value) counts[value] += counts[value - 1];
    for (int bin = 0; bin < dst.Lanes(); ++bin) {
        bins[bin].bits += counts[first + bin];
        bins[bin].Inherit(doubt);
    }
    step.WriteLanes(dst, bins);
}

void Arange(Call call, Operand dst, Operand first, bool falls)
{
    const int count = dst.Lanes();
    const Step step(call, count);
    Lane out[kBytes];
    for (int lane = 0; lane < count; ++lane) {
        const int offset = falls ? count - 1 - lane : lane;
        out[lane] = {dst.type.IsFloat() ? BitsOf(dst.type, RealOf(dst.type, first.bits) + offset)
                                        : first.bits + offset};
    }
    step.WriteLanes(dst, out);
}
}  // namespace sim::reg
