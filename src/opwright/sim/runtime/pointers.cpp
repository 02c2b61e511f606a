// Accesses through raw pointers. A kernel that is compiled with -fsanitize=thread calls these functions before each
// load and store, and the sanitizer's own library is not linked. In any other kernel, tensors' addresses lead nowhere.
#include <link.h>
#include <unistd.h>

#include "machine.h"

namespace sim {
namespace {
constexpr const char* kName = "a pointer";

template <typename Address>
void Follow(Address address, void* pointer, int64_t size, bool writes, Site site)
{
    const Instruction access =
        machine.threads ? Instruction("a thread", site, *machine.threads) : Instruction(kName, Pipe::S, site);
    if (machine.threads) machine.watchThread(pointer, size, writes, site);
    if (writes) {  // the bytes become defined, and the store itself follows
        Bytes bytes(size);
        std::memcpy(bytes.data.data(), pointer, size);
        return access.Write(address, bytes);
    }
    Bytes bytes = access.Read(address, size);
    access.Escapes(bytes);
    if (machine.isTrial && bytes.tainted) std::memcpy(pointer, bytes.data.data(), size);
}

__attribute__((noinline)) void Check(void* pointer, int64_t size, bool writes, const void* caller)
{
    const Site site = SiteAt(caller);
    const char* verb = writes ? "writes" : "reads";
    if (ZoneOf(pointer) == Zone::kLocal) {
        if (!machine.core) Fail("bad-address", site, "the host %s the UB", verb);
        return Follow(LocalThrough(kName, site, pointer, size, verb), pointer, size, writes, site);
    }
    const Region& region = *WhollyInside(machine.core ? kName : "the host", site, pointer, size, verb).region;
    if (!machine.core && region.kind == Region::kDeviceAllocation)
        Fail("bad-address", site, "the host %s device memory through a pointer, which only aclrtMemcpy may do", verb);
    if (machine.core && region.kind != Region::kTable) Follow(pointer, pointer, size, writes, site);
}
}  // namespace

bool watchesPointers = false;

Site SiteAt(const void* code) { return {kCodeAddress, int(InProgram(code) - 1)}; }

Local LocalThrough(const char* name, Site site, const void* pointer, int64_t size, const char* verb)
{
    if (ZoneOf(pointer) != Zone::kLocal) Fail("bad-address", site, "%s %s an address outside the UB", name, verb);
    const int64_t address = static_cast<const uint8_t*>(pointer) - machine.core->ub.data;
    const Local at = LocalAt(uintptr_t(pointer));
    if (at.buffer < 0 || address < 0 || address + size > machine.ubSize)
        Fail("local-bounds", site, "%s %s byte %lld of the UB, which is in no buffer", name, verb, (long long)address);
    return at;
}

uintptr_t InProgram(const void* pointer)
{
    static const uintptr_t base = [] {
        uintptr_t found = 0;  // the program itself is listed first
        dl_iterate_phdr(
            [](dl_phdr_info* info, size_t, void* to) {
                *static_cast<uintptr_t*>(to) = info->dlpi_addr;
                return 1;
            },
            &found);
        return found;
    }();
    return uintptr_t(pointer) - base;
}

void RequireWatchedPointers()
{
    if (watchesPointers) return;
    std::fclose(std::fopen((machine.folder + "/pointers").c_str(), "w"));
    _exit(0);
}
}  // namespace sim

#define SIM_WATCH(pointer, size, writes)          \
    if (sim::ZoneOf(pointer) != sim::Zone::kHost) \
    sim::Check((void*)(pointer), size, writes, __builtin_return_address(0))
#define SIM_ACCESSES(size)                                                     \
    void __tsan_read##size(void* at) { SIM_WATCH(at, size, false); }           \
    void __tsan_write##size(void* at) { SIM_WATCH(at, size, true); }           \
    void __tsan_unaligned_read##size(void* at) { SIM_WATCH(at, size, false); } \
    void __tsan_unaligned_write##size(void* at) { SIM_WATCH(at, size, true); }

// The C++ library's atomics, which only host code uses.
#define SIM_UPDATE(bits, name, builtin)                                                        \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) \
    {                                                                                          \
        return builtin(at, value, __ATOMIC_SEQ_CST);                                           \
    }
#define SIM_EXCHANGE(bits, name)                                                                                   \
    int __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value, int, int) \
    {                                                                                                              \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);        \
    }
#define SIM_ATOMICS(bits)                                                                                  \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t* at, int)                                     \
    {                                                                                                      \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                                      \
    }                                                                                                      \
    void __tsan_atomic##bits##_store(uint##bits##_t* at, uint##bits##_t value, int)                        \
    {                                                                                                      \
        __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                     \
    }                                                                                                      \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(uint##bits##_t* at, uint##bits##_t expected, \
                                                              uint##bits##_t value, int, int)              \
    {                                                                                                      \
        return __sync_val_compare_and_swap(at, expected, value);                                           \
    }                                                                                                      \
    SIM_UPDATE(bits, exchange, __atomic_exchange_n)                                                        \
    SIM_UPDATE(bits, fetch_add, __atomic_fetch_add)                                                        \
    SIM_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                        \
    SIM_UPDATE(bits, fetch_and, __atomic_fetch_and)                                                        \
    SIM_UPDATE(bits, fetch_or, __atomic_fetch_or)                                                          \
    SIM_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                        \
    SIM_EXCHANGE(bits, compare_exchange_strong)                                                            \
    SIM_EXCHANGE(bits, compare_exchange_weak)

// clang-format off
extern "C" {
void __tsan_init() { sim::watchesPointers = true; }
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_read_range(void* at, size_t size) { SIM_WATCH(at, size, false); }
void __tsan_write_range(void* at, size_t size) { SIM_WATCH(at, size, true); }
SIM_ACCESSES(1) SIM_ACCESSES(2) SIM_ACCESSES(4) SIM_ACCESSES(8) SIM_ACCESSES(16)
SIM_ATOMICS(8) SIM_ATOMICS(16) SIM_ATOMICS(32) SIM_ATOMICS(64)

// Clang copies a struct by way of these.
void* __tsan_memmove(void* to, const void* from, size_t size)
{
    SIM_WATCH(from, size, false);
    SIM_WATCH(to, size, true);
    return std::memmove(to, from, size);
}
void* __tsan_memcpy(void* to, const void* from, size_t size) __attribute__((alias("__tsan_memmove")));
void* __tsan_memset(void* to, int value, size_t size)
{
    SIM_WATCH(to, size, true);
    return std::memset(to, value, size);
}
}
// clang-format on
