// A vector function is one instruction of the vector pipe, as far as other pipes can tell.
#include <optional>

#include "lanes.h"

namespace sim::reg {
namespace {
struct Work {
    const char* name;
    int lanes;
    Step::Unit unit;
    int64_t count;
};

// No core gives way to another within a vector function, so one is running at most.
struct {
    int scopes = 0, registers = 0;
    int64_t made = 0;  // registers
    std::optional<Instruction> whole;
    std::vector<Work> work;
} function;

void Charge(const char* name, int lanes, int64_t count)
{
    const Instruction part(name, Pipe::V, function.whole->site);
    EntryOf(part).repeats = count;
    EntryOf(part).width = lanes;
}

// Loads and stores run beside the arithmetic, and take time only as far as they outnumber it.
void End()
{
    if (!function.whole) return;
    int64_t surplus = 0;
    for (const Work& work : function.work) {
        machine.work[work.name] += work.count;
        surplus += work.unit == Step::kTransfer ? work.count : -work.count;
        if (machine.logs && work.unit == Step::kArithmetic) Charge(work.name, work.lanes, work.count);
    }
    if (machine.logs && surplus > 0) Charge("Reg::LoadAlign", kBytes, surplus);
    function.work.clear();
    function.whole.reset();
    OrderStores(true, true);
}

const Instruction& Running(Call call)
{
    if (!machine.core) Fail("bad-address", SiteAt(call.caller), "%s is called outside a kernel", call.name);
    if (!function.whole || function.whole->order != machine.order) {
        function.whole.emplace("a vector function", Pipe::V, SiteAt(call.caller));
        EntryOf(*function.whole).width = kBytes;  // with no repeats, since its parts are charged at its end
    }
    return *function.whole;
}
}  // namespace

Scope::Scope()
{
    if (!function.scopes++) End();
}
Scope::~Scope()
{
    if (!--function.scopes) End();
}

Vector::Vector() : number(++function.made)
{
    ++function.registers;
    std::fill_n(data, kBytes, machine.garbage);
    std::fill_n(shadow, kBytes, UndefinedFrom(kNeverWritten));
}
Vector::Vector(const Vector& other) : number(++function.made)
{
    ++function.registers;
    *this = other;
}
Vector& Vector::operator=(const Vector& other)
{
    std::memmove(data, other.data, sizeof(data));
    std::memmove(shadow, other.shadow, sizeof(shadow));
    return *this;
}
Vector::~Vector()
{
    if (!--function.registers && !function.scopes) End();
}

Step::Step(Call call, int lanes, Unit unit) : Instruction(call.name, SiteAt(call.caller), Running(call))
{
    for (Work& work : function.work) {
        if (work.name == name && work.lanes == lanes) {
            ++work.count;
            return;
        }
    }
    function.work.push_back({name, lanes, unit, 1});
}

void Step::Takes(const Type& type) const
{
    static std::set<std::pair<const char*, const char*>> known;
    if (known.count({name, type.name})) return;
    if (!Offers("only some dtypes") || Offers(type.name))
        known.emplace(name, type.name);
    else
        Instruction::Takes(type.name);
}
}  // namespace sim::reg
