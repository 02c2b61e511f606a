// AcoshGrad's tiling keys. They are macros because TILING_KEY_IS is read by the preprocessor.
#ifndef ACOSH_GRAD_TILING_KEY_H
#define ACOSH_GRAD_TILING_KEY_H

// double-buffered tiles
#define ACOSH_GRAD_KEY_QUEUED 1000
// one static tile for each core
#define ACOSH_GRAD_KEY_SMALL 1001

#endif // ACOSH_GRAD_TILING_KEY_H
