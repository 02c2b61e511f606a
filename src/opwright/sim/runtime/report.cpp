// Collects findings, each cause once, and writes them as JSON.
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "json.h"
#include "machine.h"

// A place for a debugger to stop, and what it prints there.
extern "C" {
__attribute__((noinline)) void opwright_finding() { asm volatile("" ::: "memory"); }
char opwright_message[1024];
}

namespace sim {
namespace {
struct Finding {
    std::string fields;
    std::set<int64_t> cores;
    int64_t count = 0;
};
std::vector<Finding> findings;
std::map<std::string, size_t> causes;

std::string Json(Site site) { return Format("[%s, %d]", Quoted(site.file).c_str(), site.line); }

// A program's own main may return. This is destroyed before what it writes.
struct AtExit {
    ~AtExit() { WriteFindings(true); }
} atExit;

std::string FormatList(const char* format, va_list values)
{
    char text[1024];
    std::vsnprintf(text, sizeof(text), format, values);
    return text;
}
}  // namespace

std::string Format(const char* format, ...)
{
    va_list values;
    va_start(values, format);
    const std::string text = FormatList(format, values);
    va_end(values);
    return text;
}

void Report(const char* kind, Site site, const Place& place, const std::string& text, Site other)
{
    const std::string cause = kind + std::string(site.file) + std::to_string(site.line) + place.tensor;
    const auto [entry, isNew] = causes.emplace(cause, findings.size());
    if (isNew) {
        findings.push_back({"\"kind\": " + Quoted(kind) + ", \"site\": " + Json(site) + ", \"other\": " + Json(other) +
                            ", \"text\": " + Quoted(text) + ", \"tensor\": " + Quoted(place.tensor) +
                            ", \"declared\": " + Json(place.declared) +
                            Format(", \"elements\": [%lld, %lld]", (long long)place.first, (long long)place.last) +
                            ", \"pattern\": " + (place.pattern ? place.pattern->Json() : "null")});
        std::snprintf(opwright_message, sizeof(opwright_message), "%s: %s", kind, text.c_str());
        opwright_finding();
    }
    ++findings[entry->second].count;
    if (machine.core) findings[entry->second].cores.insert(machine.core->index);
}

void Fail(const char* kind, Site site, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    Report(kind, site, {}, FormatList(format, values));
    va_end(values);
    Finish();
}

void WriteFindings(bool complete)
{
    if (machine.isTrial) _exit(1);
    if (machine.describes) SaveTouchedRanges();
    if (complete) {
        SaveLog();
        std::fclose(std::fopen((machine.folder + "/complete").c_str(), "w"));
    }
    std::FILE* file = std::fopen((machine.folder + "/findings.jsonl").c_str(), "w");
    for (const Finding& finding : findings) {
        std::string cores;
        for (int64_t core : finding.cores) cores += (cores.empty() ? "" : ", ") + std::to_string(core);
        std::fprintf(file, "{%s, \"cores\": [%s], \"count\": %lld}\n", finding.fields.c_str(), cores.c_str(),
                     (long long)finding.count);
    }
    std::fflush(nullptr);
}

void Finish(bool complete)
{
    WriteFindings(complete);
    _exit(0);
}

uint8_t Origin(Site site, const std::string& text)
{
    auto& origins = machine.origins;
    for (size_t number = kNeverWritten + 1; number < origins.size(); ++number) {
        if (origins[number].first.line == site.line && origins[number].second == text) return number;
    }
    if (origins.size() <= UINT8_MAX) origins.emplace_back(site, text);  // later ones share the last number
    return origins.size() - 1;
}
}  // namespace sim
