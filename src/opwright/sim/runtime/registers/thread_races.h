// Finds two threads of one SIMT function that touch the same byte, with no barrier between.
#pragma once

#include <unordered_map>

#include "../machine.h"

namespace sim::simt {
class Races {
public:
    enum Kind : uint8_t { kRead, kWrite, kAtomic };

    // It is called before the access itself.
    void Note(int thread, const void* pointer, int64_t size, Kind kind, Site site)
    {
        Settle();
        const Use now{int16_t(thread), kind, false, warpCalls_[thread / kWarp], site};
        Word* word = nullptr;
        for (uintptr_t at = uintptr_t(pointer), end = at + size; at < end; ++at) {
            if (!word || at % kWord == 0) word = &words_[at / kWord];
            Use &write = word->writes[at % kWord], &read = word->reads[at % kWord];
            // Reading what others update atomically is how a loop of compare-and-swap begins.
            if ((Meets(write, now) || write.isShared) && (write.kind == kWrite || kind == kWrite)) {
                if (kind != kWrite || write.kind != kWrite) return ReportRace(now, write, "writes");
                if (!deferred_.pointer) Defer(now, write, pointer, size);
            }
            if (kind == kWrite && (Meets(read, now) || read.isShared)) return ReportRace(now, read, "reads");
            if (kind != kRead)
                write = {now.thread, kind, kind == kAtomic && (write.isShared || Meets(write, now)), now.warpCall,
                         site};
            else if (Meets(read, now))
                read.isShared |= read.thread / kWarp != thread / kWarp;
            else if (!read.isShared)
                read = now;
        }
    }

    // Two threads may write the same value, which shows only once the second has done so.
    void Settle()
    {
        const void* pointer = std::exchange(deferred_.pointer, nullptr);
        if (pointer && std::memcmp(pointer, deferred_.before.data(), deferred_.before.size()))
            ReportRace(deferred_.later, deferred_.earlier, "writes");
    }

    void OrderWarp(int warp) { ++warpCalls_[warp]; }
    void OrderAll(int warps)
    {
        words_.clear();
        warpCalls_.assign(warps, 0);
    }

private:
    static constexpr int kWord = 4, kWarp = 32;

    struct Use {
        int16_t thread = -1;
        Kind kind = kRead;
        bool isShared = false;  // by readers of several warps, or by several atomics
        int32_t warpCall = 0;
        Site site;
    };
    struct Word {
        Use writes[kWord], reads[kWord];
    };

    static bool Meets(const Use& earlier, const Use& now)
    {
        if (earlier.thread < 0 || earlier.thread == now.thread) return false;
        return earlier.thread / kWarp != now.thread / kWarp || earlier.warpCall == now.warpCall;
    }

    static void ReportRace(const Use& later, const Use& earlier, const char* verb)
    {
        Report("thread-race", later.site, {},
               Format("thread %d %s what thread %d %s, with no barrier between", later.thread,
                      later.kind == kRead ? "reads" : "writes", earlier.thread, verb),
               earlier.site);
    }

    void Defer(const Use& later, const Use& earlier, const void* pointer, int64_t size)
    {
        const auto* bytes = static_cast<const uint8_t*>(pointer);
        deferred_ = {later, earlier, pointer, {bytes, bytes + size}};
    }

    std::unordered_map<uintptr_t, Word> words_;
    std::vector<int32_t> warpCalls_;  // how many calls each warp's threads have made together
    struct {
        Use later, earlier;
        const void* pointer = nullptr;
        std::vector<uint8_t> before;
    } deferred_;
};
}  // namespace sim::simt
