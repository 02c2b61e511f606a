// The parts of reductions that do not depend on a dtype. Their rules are on the pages of ReduceSum and ReduceMax.
#include "instructions.h"
#include "opwright/vector/row_reductions.h"

namespace sim {
namespace {
// Each round gives a value and an index for each repeat. To trace an index back, all rounds are kept.
int64_t WorkForExtreme(int64_t repeats, int64_t itemSize, bool withIndex)
{
    int64_t kept = 0, round = 2 * repeats * itemSize;
    for (; withIndex && round > 2 * itemSize; round = 2 * UnitsFor(round, kRepeat) * itemSize)
        kept += RoundUp(round, kBlock);
    return kept + round;
}
}  // namespace

Summation SummationOf(Fold fold, const Lanes& lanes, int64_t itemSize, bool byCount)
{
    if (fold != Fold::Sum) return Summation::Pairwise;
    if (IsArchitecture2201()) return byCount ? Summation::RepeatsInSequence : Summation::Pairwise;
    const int64_t bytes = lanes.count * itemSize;
    return lanes.counted && bytes > kRepeat && bytes <= 4 * kRepeat ? Summation::LanesFirst : Summation::Pairwise;
}

void UseWork(const Instruction& instruction, Fold fold, Summation order, const Lanes& lanes, bool withIndex,
             const Scratch& work, const Strided& src)
{
    const int64_t item = src.at.itemSize, width = kRepeat / item;
    const bool isSum = fold == Fold::Sum;
    int64_t repeats = RepeatsOf(lanes, width);
    if (order != Summation::Pairwise || (!IsArchitecture2201() && (!isSum || item == 8 || repeats == 1))) return;
    if (!isSum && lanes.IsCount()) repeats = std::max<int64_t>(lanes.count / width, 1);  // a tail reuses the space
    const int64_t need = isSum ? repeats * item : WorkForExtreme(repeats, item, withIndex);
    const int64_t each = isSum ? item : 2 * item;
    if (need > work.size || CheckResults(instruction, lanes, work.at, each, each, src))
        UseScratch(instruction, work, need, need, {});
}

void CheckStrides(const Instruction& instruction, std::initializer_list<int64_t> strides)
{
    for (const int64_t stride : strides)
        instruction.Require(stride >= 0 && stride <= UINT16_MAX, "a stride", stride, "from 0 to 65535");
}

void KeepReduced(const Instruction& instruction, Fold fold, const Lanes& lanes, const Strided& src, bool byCount,
                 Reduced result)
{
    const bool isDense = !lanes.counted && src.blockStride == 1 && (src.repeatStride == 8 || lanes.count == 1);
    if (!byCount && (fold == Fold::Sum || !isDense)) {
        std::fill(result.value.data.begin(), result.value.data.end(), machine.garbage);
        result.value.Taint(0, result.value.Size(),
                           instruction.Garbage("leaves no result in the register in this form"));
    }
    (fold == Fold::Sum ? Settings().sum : Settings().extreme) = result;
}

void FinishMatrix(const Instruction& instruction, Local dst, bool eachRow, const Matrix& src, const Scratch& scratch,
                  int64_t need, bool reusesSource)
{
    if (src.rows * src.columns == 0) return;
    const Extent result{dst, (eachRow ? src.rows : src.columns) * dst.itemSize, "destination"};
    const Extent source{src.at, ((src.rows - 1) * src.pitch + src.columns) * dst.itemSize, "source"};
    if (!CheckApart(instruction, result, source)) return;
    UseScratch(instruction, scratch, need, need, {result, source});
    if (reusesSource) ReuseSource(instruction, source);
}
}  // namespace sim
