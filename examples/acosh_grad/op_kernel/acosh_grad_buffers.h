// The sizes of AcoshGrad's buffers, on which the host and the kernel must agree.
#ifndef ACOSH_GRAD_BUFFERS_H
#define ACOSH_GRAD_BUFFERS_H

#include <cstdint>

namespace NsAcoshGrad {
constexpr uint32_t BUFFER_NUM = 2;
constexpr uint32_t BLOCK_BYTES = 32;
constexpr uint32_t REPEAT_ELEMENTS = 64; // in float32
constexpr uint32_t SMALL_LENGTH = 2048;  // the most elements that a core takes with static buffers

struct ScratchSize {
    uint32_t tiles; // of 4 bytes an element
    uint32_t masks; // of 1 bit an element
};

constexpr ScratchSize FORMULA_SCRATCH{3, 0};
} // namespace NsAcoshGrad

#endif // ACOSH_GRAD_BUFFERS_H
