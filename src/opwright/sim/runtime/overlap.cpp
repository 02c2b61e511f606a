// The pages' rules for operands that share bytes. The general ones are in 通用说明和约束.md.
#include "opwright/vector/overlap.h"

#include "instructions.h"

namespace sim {
namespace {
constexpr const char* kReadLater = "%s overwrites part of its source in one repeat, and reads it in a later one";

struct Interval {
    int64_t begin, end;
    bool IsEmpty() const { return begin >= end; }
    Interval operator&(const Interval& other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

// Where the lanes of an operand lie.
struct Layout {
    int64_t address, itemSize, blockStride, pitch;

    Layout(const Strided& operand, int64_t width)
        : address(operand.at.address),
          itemSize(operand.at.itemSize),
          blockStride(operand.blockStride),
          pitch(operand.repeatStride < 0 ? width * itemSize : operand.repeatStride * kBlock)
    {
    }
    Interval Of(int64_t repeat, int64_t lane) const
    {
        const int64_t byte = lane * itemSize;
        const int64_t begin = address + repeat * pitch + byte / kBlock * blockStride * kBlock + byte % kBlock;
        return {begin, begin + itemSize};
    }
    Interval Bounds(int64_t repeats, int64_t width) const { return {address, Of(repeats - 1, width - 1).end}; }
};

template <typename Visit>
void EachLane(const Batch& batch, Visit visit)
{
    for (const Batch::Run& run : batch.runs) {
        for (int64_t lane = run.first; lane < run.first + run.count; ++lane) visit(lane);
    }
}

// For each byte that both operands may touch, the repeat and the lane that wrote it last.
class Writers {
public:
    struct Writer {
        int32_t repeat = -1, lane = -1;
    };

    explicit Writers(Interval shared) : shared_(shared), writers_(shared.end - shared.begin) {}
    void Mark(Interval written, int64_t repeat, int64_t lane)
    {
        const Interval part = written & shared_;
        for (int64_t at = part.begin; at < part.end; ++at) writers_[at - shared_.begin] = {int(repeat), int(lane)};
    }
    // The first source element of `batch` whose writer is at fault, or an empty interval.
    template <typename IsFault>
    Interval Find(const Layout& source, const Batch& batch, IsFault isFault) const
    {
        Interval found{};
        EachLane(batch, [&](int64_t lane) {
            const Interval read = source.Of(batch.repeat, lane), part = read & shared_;
            for (int64_t at = part.begin; at < part.end && found.IsEmpty(); ++at) {
                const Writer& writer = writers_[at - shared_.begin];
                if (writer.repeat >= 0 && isFault(writer, lane)) found = read;
            }
        });
        return found;
    }

private:
    Interval shared_;
    std::vector<Writer> writers_;
};

bool AnyWriter(const Writers::Writer&, int64_t) { return true; }

bool ReportUnless(const Instruction& instruction, Interval fault, Local src, const char* text)
{
    if (fault.IsEmpty()) return true;
    const Place place = PlaceOf(src + (fault.begin - src.address), fault.end - fault.begin);
    Report("overlap", instruction.site, place, Format(text, instruction.name));
    return false;
}

// Where an operand overruns its buffer, that is the cause, and is reported.
bool Overruns(const Lanes& lanes, Local operand)
{
    return operand.buffer < 0 || (lanes.IsCount() && lanes.count * operand.itemSize > BytesFrom(operand));
}

// A count is read here as a whole, but a repeat at a time on the chip, where an early result can reach a later source.
bool CheckCount(const Instruction& instruction, int64_t count, int64_t width, Local dst, Local src)
{
    for (int64_t done = width; done < count; done += width) {
        const Interval written{dst.address, dst.address + done * dst.itemSize};
        const Interval read{src.address + done * src.itemSize,
                            src.address + std::min(done + width, count) * src.itemSize};
        if (!ReportUnless(instruction, written & read, src, kReadLater)) return false;
    }
    return true;
}

bool CheckSource(const Instruction& instruction, const Lanes& lanes, int64_t width, const Strided& dst,
                 const Strided& src)
{
    const Layout to(dst, width), from(src, width);
    const int64_t repeats = RepeatsOf(lanes, width);
    const Interval shared = to.Bounds(repeats, width) & from.Bounds(repeats, width) & Interval{0, machine.ubSize};
    if (shared.IsEmpty()) return true;
    const bool sameSize = to.itemSize == from.itemSize;
    const bool mustBeApart = !sameSize && instruction.Offers("widening only apart");
    if (lanes.IsCount() && !mustBeApart) return CheckCount(instruction, lanes.count, width, dst.at, src.at);

    const bool sameLanes = sameSize && to.address == from.address && to.blockStride == 1 && from.blockStride == 1;
    if (sameLanes && to.pitch == from.pitch && to.pitch >= width * to.itemSize) return true;
    const bool accumulates = src.role == Strided::kSecondSource && (to.pitch == 0 || from.pitch == 0) &&
                             instruction.Offers(std::string(instruction.dtype) + " accumulating in src1");
    const bool narrowsInPlace = to.itemSize < from.itemSize && to.address == from.address;
    const std::vector<Batch> batches = BatchesOf(lanes, width, true);
    Writers writers(shared);
    const auto mark = [&](const Batch& batch) {
        EachLane(batch, [&](int64_t lane) { writers.Mark(to.Of(batch.repeat, lane), batch.repeat, lane); });
    };
    if (mustBeApart) std::for_each(batches.begin(), batches.end(), mark);
    for (const Batch& batch : batches) {
        const char* text = mustBeApart ? "%s widens, so its destination may not overlap its source" : kReadLater;
        if (!accumulates && !ReportUnless(instruction, writers.Find(from, batch, AnyWriter), src.at, text))
            return false;
        mark(batch);
        const auto isOtherLane = [&](const Writers::Writer& writer, int64_t lane) {
            return writer.repeat == batch.repeat && writer.lane != lane;
        };
        text = "%s has a destination that overlaps its source in part, within one repeat";
        if (!narrowsInPlace && !ReportUnless(instruction, writers.Find(from, batch, isOtherLane), src.at, text))
            return false;
    }
    return true;
}
}  // namespace

bool CheckApart(const Instruction& instruction, const Extent& first, const Extent& second)
{
    if (machine.timingOnly || first.size > BytesFrom(first.at) || second.size > BytesFrom(second.at)) return true;
    const Interval shared = Interval{first.at.address, first.at.address + first.size} &
                            Interval{second.at.address, second.at.address + second.size};
    if (shared.IsEmpty()) return true;
    const std::string text = Format("%%s has a %s that overlaps its %s", first.name, second.name);
    return ReportUnless(instruction, shared, second.at, text.c_str());
}

bool CheckOperands(const Instruction& instruction, const Lanes& lanes, int64_t widestItem, const Strided& dst,
                   std::initializer_list<Strided> sources)
{
    const int64_t width = kRepeat / widestItem;
    if (machine.timingOnly || lanes.count <= 0 || lanes.count > machine.ubSize || Overruns(lanes, dst.at)) return true;
    if (dst.blockStride == 0 && !instruction.Offers("dstBlkStride = 0")) {
        const std::vector<Batch> batches = BatchesOf(lanes, width, true);
        const bool oneBlock = batches.empty() || batches[0].Lane(batches[0].Count() - 1) * dst.at.itemSize < kBlock;
        instruction.Require(oneBlock, "dstBlkStride", 0, "at least 1");
        if (!oneBlock) return true;
    }
    for (const Strided& src : sources) {
        if (src.role == Strided::kDestination || Overruns(lanes, src.at)) continue;
        if (!CheckSource(instruction, lanes, width, dst, src)) return false;
    }
    return true;
}

bool CheckResults(const Instruction& instruction, const Lanes& lanes, Local dst, int64_t size, int64_t pitch,
                  const Strided& src)
{
    if (machine.timingOnly || lanes.count > machine.ubSize || Overruns(lanes, src.at)) return true;
    const int64_t width = kRepeat / src.at.itemSize, repeats = RepeatsOf(lanes, width);
    const Layout from(src, width);
    const Interval written{dst.address, dst.address + (repeats - 1) * pitch + size};
    const Interval shared = written & from.Bounds(repeats, width) & Interval{0, machine.ubSize};
    if (repeats < 2 || shared.IsEmpty()) return true;
    Writers writers(shared);
    for (const Batch& batch : BatchesOf(lanes, width, true)) {
        const bool reaches = from.Of(batch.repeat, 0).begin < shared.end;
        if (reaches && !ReportUnless(instruction, writers.Find(from, batch, AnyWriter), src.at, kReadLater))
            return false;
        const int64_t begin = dst.address + batch.repeat * pitch;
        writers.Mark({begin, begin + size}, batch.repeat, 0);
    }
    return true;
}
}  // namespace sim
