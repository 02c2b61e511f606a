// What an operator's host code registers: its definitions, functions, tiling structs and keys, and the errors it logs.
#include <cstdarg>

#include "opwright/host/host.h"

namespace sim {
HostCall call;

namespace {
struct Registry {
    std::map<std::string, Implementation> implementations;
    std::vector<ops::OpDef* (*)()> definitions;
    std::vector<std::pair<std::string, std::string>> structs, tilings;
    KeyFields keyFields;
    std::vector<std::string> errors;
};
Registry& TheRegistry()
{
    static Registry registry;  // other files register while they are initialised
    return registry;
}

std::vector<ops::OpDef*> Definitions()
{
    std::vector<ops::OpDef*> made;
    for (const auto make : TheRegistry().definitions) made.push_back(make());
    return made;
}
}  // namespace

Implementation& ImplementationOf(const std::string& opType) { return TheRegistry().implementations[opType]; }
bool Define(ops::OpDef* (*make)())
{
    TheRegistry().definitions.push_back(make);
    return true;
}
bool DeclareTiling(const char* name, const std::string& fields)
{
    TheRegistry().structs.emplace_back(name, fields);
    return true;
}
bool RegisterTiling(const char* opType, const char* name)
{
    TheRegistry().tilings.emplace_back(opType, name);
    return true;
}

KeyFields DeclareKey(KeyFields fields)
{
    for (KeyField& field : fields) {
        if (field.kind != KeyField::kInteger) continue;
        // The style comes first. For ranges, their count and their bounds follow. Then come the single values.
        const std::vector<uint64_t> listed = std::move(field.values);
        const size_t loose = listed[0] == ASCENDC_TPL_UI_LIST ? 1 : 2 + 2 * listed[1];
        field.values.clear();
        for (size_t bound = 2; bound < loose; bound += 2) {
            for (uint64_t value = listed[bound]; value <= listed[bound + 1]; ++value) field.values.push_back(value);
        }
        field.values.insert(field.values.end(), listed.begin() + loose, listed.end());
    }
    return TheRegistry().keyFields = fields;
}

uint64_t EncodeKey(const KeyFields& fields, std::vector<uint64_t> values)
{
    TheRegistry().keyFields = fields;  // sources of other operators may have declared theirs
    uint64_t key = 0;
    size_t shift = 0;
    for (size_t index = 0; index < std::min(fields.size(), values.size()); ++index) {
        const std::vector<uint64_t>& listed = fields[index].values;
        const size_t place = std::find(listed.begin(), listed.end(), values[index]) - listed.begin();
        if (fields[index].kind == KeyField::kInteger && place == listed.size()) return UINT64_MAX;
        key |= (fields[index].kind == KeyField::kInteger ? place : values[index]) << shift;
        shift += fields[index].bits;
    }
    return key;
}

void LogError(const char* file, int line, const char* format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    std::vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    const char* name = std::strrchr(file, '/');
    TheRegistry().errors.push_back((name ? name + 1 : file) + (":" + std::to_string(line)) + ": " + text);
}
}  // namespace sim
