// What the parts of the runtime that carry out instructions share.
#pragma once

#include <algorithm>

#include "machine.h"
#include "opwright/vector/rounding.h"

namespace sim {
inline int64_t RepeatsOf(const Lanes& lanes, int64_t width)
{
    return lanes.counted ? UnitsFor(lanes.count, width) : lanes.count;
}

// As Instruction::Split, but with no check and no record.
std::vector<Batch> BatchesOf(const Lanes& lanes, int64_t width, bool byRepeat);
}  // namespace sim
