// What the parts of the runtime that carry out instructions share.
#pragma once

#include <algorithm>

#include "machine.h"

namespace sim {
inline int64_t RepeatsOf(const Lanes& lanes, int64_t width)
{
    return lanes.counted ? UnitsFor(lanes.count, width) : lanes.count;
}

inline bool Bit(const Bytes& bits, int64_t index) { return bits.data[index / 8] >> index % 8 & 1; }
inline uint16_t BitShadow(const Bytes& bits, int64_t index) { return ShadowOfBit(bits.shadow[index / 8], index % 8); }

// As Instruction::Split, but with no check and no record.
std::vector<Batch> BatchesOf(const Lanes& lanes, int64_t width, bool byRepeat);
}  // namespace sim
