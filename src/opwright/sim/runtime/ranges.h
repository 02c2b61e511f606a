// Sets of bytes or elements, and their short descriptions.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace sim {
class Ranges {
public:
    void Add(int64_t begin, int64_t end)
    {
        auto next = ends.upper_bound(begin);
        if (next != ends.begin() && std::prev(next)->second >= begin) {
            --next;
            begin = next->first;
        }
        while (next != ends.end() && next->first <= end) {
            end = std::max(end, next->second);
            next = ends.erase(next);
        }
        ends.emplace_hint(next, begin, end);
    }
    bool Overlaps(int64_t begin, int64_t end) const
    {
        const auto next = ends.lower_bound(end);
        return next != ends.begin() && std::prev(next)->second > begin;
    }

    std::map<int64_t, int64_t> ends;  // of each range, by its start
};

// Describes any number of elements in constant space. `elements.py` puts it into words.
class Pattern {
public:
    void Add(int64_t first, int64_t last)  // in rising order
    {
        if (runs_ && first <= last_ + 1) {
            elements_ += last - last_;
        } else {
            if (runs_ == 1) {
                length_ = last_ - start_ + 1;
                step_ = first - start_;
            }
            if (runs_ > 1 && (last_ - start_ + 1 != length_ || first - start_ != step_)) regular_ = false;
            elements_ += last - first + 1;
            start_ = first;
            if (++runs_ <= kListed) listed_.push_back({first, last});
        }
        last_ = last;
        if (runs_ <= kListed) listed_.back().second = last;
    }
    int64_t Count() const { return elements_; }
    int64_t First() const { return runs_ ? listed_[0].first : -1; }
    int64_t Last() const { return last_; }
    std::string Json() const
    {
        std::string listed;
        for (const auto& [first, last] : listed_)
            listed += (listed.empty() ? "[" : ", [") + std::to_string(first) + ", " + std::to_string(last) + "]";
        const bool repeats = regular_ && last_ - start_ < length_;
        return "{\"count\": " + std::to_string(elements_) + ", \"runs\": " + std::to_string(runs_) +
               ", \"last\": " + std::to_string(last_) + ", \"step\": " + std::to_string(repeats ? step_ : 0) +
               ", \"listed\": [" + listed + "]}";
    }

private:
    static constexpr int64_t kListed = 4;
    std::vector<std::pair<int64_t, int64_t>> listed_;
    int64_t elements_ = 0, runs_ = 0, start_ = 0, last_ = -1, length_ = 0, step_ = 0;
    bool regular_ = true;
};
}  // namespace sim
