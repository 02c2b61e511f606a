// What the register API asks of the runtime. It works on lanes of any dtype, so that a kernel compiles quickly.
#pragma once

#include <initializer_list>
#include <utility>

#include "../core.h"
#include "../numbers.h"

// Kernels pass these instructions as function pointers, so their line cannot be a default argument.
#define SIM_CALLED __attribute__((noinline, no_sanitize("thread")))
#define SIM_CALL(name) \
    const ::sim::reg::Call call { name, __builtin_return_address(0) }
#define SIM_INLINE __attribute__((always_inline)) inline

namespace sim::reg {
constexpr int kBytes = 256;

struct Call {
    const char* name;
    const void* caller;
};

// A register. One that holds a mask has a byte, 0 or 1, for each of its bits.
struct Vector {
    Vector();
    Vector(const Vector& other);
    Vector& operator=(const Vector& other);
    ~Vector();

    uint8_t data[kBytes];
    uint16_t shadow[kBytes];  // as in Bytes
    int64_t number;           // which no other register of this run has
};

// The part of a block that an unaligned load has fetched ahead, or that an unaligned store has yet to write.
struct Remainder {
    int64_t address = -1, size = 0, holder = 0;
    uint8_t data[kBlock];
    uint16_t shadow[kBlock];
};

struct Type {
    enum Kind : uint8_t { kUnsigned, kSigned, kHalf, kBfloat16, kFloat, kSmall, kComplex };
    bool IsFloat() const { return kind >= kHalf; }
    bool IsPaired() const { return kind == kSmall && format >= Small::kE2M1; }  // two numbers to a byte

    const char* name;
    int size;
    Kind kind;
    Small format{};
};

// Two registers hold the low and the high halves of their lanes. With none, every lane is `bits`.
struct Operand {
    int Stride() const { return parts == 2 ? type.size / 2 : type.size; }  // in a register, and in a mask
    int Lanes() const { return kBytes / Stride(); }

    const Vector* registers;
    int parts;
    Type type;
    uint64_t bits = 0;
};

// The lanes that an instruction writes. The others become 0, unless it `merges`.
struct Predicate {
    const Vector* mask = nullptr;
    bool merges = false;
};

using Whole = __int128;  // holds every signed and unsigned lane

// What one lane computes, from up to three sources.
struct Formula {
    enum Spread { kToAllBits, kAsAnd, kAsOr, kInPlace, kAsShift };  // what becomes of an undefined bit

    double (*real)(double, double, double);
    Whole (*whole)(Whole, Whole, Whole);
    Spread spread = kToAllBits;
    bool flushes = false;  // subnormals, if the chip does
};

struct Casting {
    int layout;  // which of the narrow lanes within a wide one
    bool saturates;
    RoundMode rounding;
};

enum class Fold { Sum, Max, Min };  // as ReduceType

// A vector function. One that is called with no scope lasts as long as its registers.
struct Scope {
    Scope();
    ~Scope();
};

void Map(Call call, const Formula& formula, Operand dst, std::initializer_list<Operand> sources, Predicate predicate);
void Convert(Call call, Operand dst, Operand src, Casting casting, Predicate predicate);
void Reduce(Call call, Fold fold, int groupBytes, Operand dst, Operand src, const Vector& mask);
void Count(Call call, Operand dst, Operand src, int first, bool accumulates, const Vector& mask);
void Arange(Call call, Operand dst, Operand first, bool falls);

void SetMask(Call call, Vector& mask, int stride, int64_t lanes, int every = 1);
void SpreadBits(Call call, Vector& mask, const Vector& bits, int firstByte, int width);
void Choose(Call call, Operand dst, Operand chosen, Operand other, const Vector& mask);
void Interleave(Call call, Operand dst0, Operand dst1, Operand src0, Operand src1, bool undoes);
void Repack(Call call, Operand dst, Operand src, bool high);
void Pick(Call call, Operand dst, Operand src, Operand indices, Predicate predicate = {});
void Squeeze(Call call, Operand dst, Operand src, const Vector& mask, bool keepsCount);
void CountBefore(Call call, Operand dst, const Vector& mask);
int64_t& SqueezedTotal();  // the register AR

// How the elements of `size` bytes in the UB map to a register. Each takes `spread` places there, and is either
// repeated in them or followed by zeros. With a `step`, only every such element is taken.
struct Distribution {
    int size, spread, step;
    bool repeats;
    int alignment;
};

void Load(Call call, Operand dst, const void* from, Distribution distribution);
void LoadPair(Call call, Operand even, Operand odd, const void* from, int size);
void LoadBlocks(Call call, Operand dst, const void* from, int64_t stride, const Vector& mask);
void GatherBlocks(Call call, Operand dst, const void* base, Operand offsets, const Vector& mask);
void Gather(Call call, Operand dst, const void* base, int size, Operand indices, const Vector& mask);
void LoadMask(Call call, Vector& mask, const void* from, int bytes);
void Prime(Remainder& remainder, const void* from);
void LoadUnaligned(Call call, Operand dst, const void* from, Remainder* remainder, int64_t advance);

void Store(Call call, void* to, Operand src, int laneBytes, int keptBytes, const Vector& mask);
void StoreFirst(Call call, void* to, Operand src, int size);
void StorePair(Call call, void* to, Operand even, Operand odd, int size);
void StoreBlocks(Call call, void* to, Operand src, int64_t stride, const Vector& mask);
void Scatter(Call call, void* base, Operand src, Operand indices, const Vector& mask);
void StoreMask(Call call, void* to, const Vector& mask, int bytes, Remainder* remainder);
void StoreUnaligned(Call call, void* to, Operand src, int64_t bytes, Remainder* remainder);
void StoreSqueezed(Call call, void* base, Operand src, Remainder& remainder, bool advances);
void Flush(Call call, Remainder& remainder);
void OrderStores(bool beforeLoads, bool beforeStores);
}  // namespace sim::reg
