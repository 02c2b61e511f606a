// Checks scratch memory, and leaves it undefined as a call does.
#include "opwright/vector/scratch.h"

#include "instructions.h"
#include "opwright/scratch_sizes.h"

namespace sim {
namespace {
void Clobber(const Instruction& instruction, Local at, int64_t size, const char* what)
{
    Bytes bytes(size);
    std::fill(bytes.data.begin(), bytes.data.end(), machine.garbage);
    bytes.Taint(0, size, instruction.Garbage(what));
    instruction.Write(at, bytes);
}

// The 950 keeps its temporaries in registers, whatever its host functions report.
ScratchSize NeedOf(const Instruction& function, bool reusesSource, int64_t count, int64_t itemSize, bool bothTensors)
{
    const std::string_view name = function.name;
    if (!IsArchitecture2201()) {
        int64_t size = 0;
        if (name == "Lgamma") size = count * sizeof(float);
        if (name == "Exp") size = kRepeat;
        return {size, size};
    }
    if (name == "Power") return PowerScratch(bothTensors, function.dtype[0] == 'i', itemSize).For(count);
    return FunctionScratch(name, itemSize, reusesSource).For(count);
}
}  // namespace

void UseScratch(const Instruction& instruction, Scratch scratch, int64_t least, int64_t most,
                const std::vector<Extent>& operands)
{
    if (machine.timingOnly || least == 0) return;
    if (!scratch.isGiven && !Settings().pipe) return;  // only a TPipe knows which bytes are spare
    const int64_t size =
        scratch.isGiven ? std::min(scratch.size, BytesFrom(scratch.at)) : machine.core->ub.room - machine.core->ub.used;
    if (size < least) {
        const char* has = scratch.isGiven ? "is given" : "finds the UB's free part to be";
        return Report("small-scratch", instruction.site, PlaceOf(scratch.at, 0),
                      Format("%s needs %lld bytes of scratch, but %s %lld", instruction.name, (long long)least, has,
                             (long long)std::max<int64_t>(size, 0)));
    }
    if (!scratch.isGiven) scratch.at = SpareUb(instruction.site);
    const Extent used{scratch.at, std::min(size, std::max(least, most)), "scratch buffer"};
    for (const Extent& operand : operands) {
        if (!CheckApart(instruction, used, operand)) return;
    }
    if (used.size > 2 * scratch.at.itemSize) instruction.Aligned(scratch.at);  // one result needs no whole block
    Clobber(instruction, used.at, used.size, "leaves its scratch buffer undefined");
}

void ReuseSource(const Instruction& instruction, const Extent& source)
{
    if (!machine.timingOnly && source.size <= BytesFrom(source.at))
        Clobber(instruction, source.at, source.size, "overwrites its source, since isReuseSource is set");
}

void FinishFunction(const Instruction& instruction, const Scratch& scratch, bool reusesSource, int64_t count, Local dst,
                    std::initializer_list<Local> sources)
{
    if (machine.timingOnly || count == 0) return;
    const auto extent = [count](Local at, const char* name) { return Extent{at, count * at.itemSize, name}; };
    const Extent result = extent(dst, "destination");
    const Extent first = extent(*sources.begin(), "source"), last = extent(*(sources.end() - 1), "source");
    for (const Extent& source : {first, last}) {
        const bool inPlace = source.at.address == dst.address && instruction.Offers("in place");
        if (!inPlace && !CheckApart(instruction, result, source)) return;
    }
    const auto need = [&](bool reuses) { return NeedOf(instruction, reuses, count, dst.itemSize, sources.size() > 1); };
    const ScratchSize size = need(reusesSource);
    UseScratch(instruction, scratch, size.least, size.most, {result, first, last});
    if (reusesSource && size.least < need(false).least) ReuseSource(instruction, first);
}
}  // namespace sim
