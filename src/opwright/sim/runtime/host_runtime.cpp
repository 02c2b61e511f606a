// The host program. With no argument it prints each OpDef. With an op type it plans the call in `call.txt`: it runs
// inference and tiling. Either answer is JSON, in `answer.json`.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>
#include <fstream>

#include "json.h"
#include "opwright/host.h"

namespace sim {
HostCall call;
fe::PlatFormInfos& Platform() { return call.platform; }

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

template <typename Items, typename Show>
std::string List(const Items& items, Show show)
{
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
    return "[" + text + "]";
}
template <typename Items>
std::string Numbers(const Items& items)
{
    return List(items, [](auto number) { return std::to_string(number + 0); });
}
std::string Object(std::vector<std::pair<std::string, std::string>> fields)
{
    const std::string text = List(fields, [](const auto& field) { return Quoted(field.first) + ": " + field.second; });
    return "{" + text.substr(1, text.size() - 2) + "}";
}
std::string Pairs(const std::vector<std::pair<std::string, std::string>>& pairs)
{
    return List(pairs, [](const auto& pair) { return "[" + Quoted(pair.first) + ", " + Quoted(pair.second) + "]"; });
}

std::string Scalar(const ops::ScalarVar& scalar)
{
    if (std::isnan(scalar.value)) return "NaN";
    if (std::isinf(scalar.value)) return scalar.value < 0 ? "-Infinity" : "Infinity";
    char text[32];
    return std::snprintf(text, sizeof(text), "%.20Lg", scalar.value), text;
}

std::string Parameters(const std::deque<ops::OpParamDef>& parameters)
{
    return List(parameters, [](const ops::OpParamDef& p) {
        return Object({{"name", Quoted(p.name)},
                       {"option", std::to_string(p.option)},
                       {"types", Numbers(p.types)},
                       {"follows", Quoted(p.follows)},
                       {"combines", p.combines ? "true" : "false"},
                       {"initial", List(p.initial, Scalar)}});
    });
}

std::string Describe(const ops::OpDef* definition)
{
    const auto attribute = [](const ops::OpAttrDef& a) {
        const std::vector<uint8_t> bytes(a.bytes.begin(), a.bytes.end());
        return Object({{"name", Quoted(a.name)},
                       {"type", Quoted(a.type)},
                       {"option", std::to_string(a.option)},
                       {"default", a.hasDefault ? Numbers(bytes) : "null"}});
    };
    const auto chip = [](const auto& entry) {
        return Object({{"soc", Quoted(entry.first)},
                       {"file", Quoted(entry.second.file)},
                       {"inputs", Parameters(entry.second.inputs)},
                       {"outputs", Parameters(entry.second.outputs)}});
    };
    return Object({{"op_type", Quoted(definition->opType)},
                   {"inputs", Parameters(definition->inputs)},
                   {"outputs", Parameters(definition->outputs)},
                   {"attributes", List(definition->attributes, attribute)},
                   {"chips", List(definition->core.chips, chip)}});
}

const void* Mapped(const std::string& path)
{
    const int file = open(path.c_str(), O_RDONLY);
    return file < 0 ? nullptr : mmap(nullptr, lseek(file, 0, SEEK_END) + 1, PROT_READ, MAP_PRIVATE, file, 0);
}

// Gives the outputs as the caller fixed them. Such a one has `values`.
std::vector<gert::Tensor> ReadCall()
{
    std::ifstream text("call.txt");
    text >> call.platform.architecture >> call.platform.cores >> call.platform.ubSize >> call.platform.systemWorkspace;
    bool onDevice;
    text >> onDevice;
    for (std::string role, file; text >> role >> file;) {
        if (role == "attribute" || role == "list") {
            size_t count;
            text >> count;
            call.attributes.values.push_back(role == "list" ? new gert::ContinuousVector{count, Mapped(file)}
                                                            : Mapped(file));
            continue;
        }
        gert::Tensor& tensor = (role == "output" ? call.outputs : call.inputs).emplace_back();
        int type, rank;
        text >> tensor.present >> type >> rank;
        if (role == "input") call.parameters.push_back({call.inputs.size() - 1, tensor.present});
        if (role == "member") ++call.parameters.back().count;
        if (onDevice) tensor.placement = gert::kOnDeviceHbm;
        tensor.type = ge::DataType(type), tensor.values = Mapped(file);
        for (int64_t dim; rank-- && text >> dim;) tensor.storage.shape.AppendDim(dim);
    }
    return call.outputs;
}

// Gives the step that failed, if any.
std::string Plan(const Implementation& functions)
{
    const std::vector<gert::Tensor> given = ReadCall();
    gert::InferDataTypeContext types;
    gert::InferShapeContext shapes;
    gert::TilingParseContext parsing;
    gert::TilingContext tiling;
    if (!functions.tiling) return "untiled";
    const bool open =
        std::any_of(given.begin(), given.end(), [](const gert::Tensor& output) { return !output.values; });
    const bool ambiguous = std::any_of(given.begin(), given.end(),
                                       [](const gert::Tensor& output) { return output.type == ge::DT_UNDEFINED; });
    if (ambiguous && functions.inferDataType && functions.inferDataType(&types)) return "dtype inference";
    if (open && functions.inferShape && functions.inferShape(&shapes)) return "shape inference";
    for (size_t index = 0; index < given.size(); ++index) {
        if (given[index].type != ge::DT_UNDEFINED) call.outputs[index].type = given[index].type;
        if (given[index].values) call.outputs[index] = given[index];
        if (call.outputs[index].type == ge::DT_UNDEFINED) return "ambiguous";
    }
    if (functions.parse && (call.compileInfo = functions.newCompileInfo(), functions.parse(&parsing)))
        return "TilingParse";
    return functions.tiling(&tiling) ? "tiling" : "";
}

std::string Answer(const std::string& failed)
{
    const Registry& registry = TheRegistry();
    const auto output = [](const gert::Tensor& tensor) {
        return Object({{"type", std::to_string(tensor.type)}, {"shape", Ops::Base::ToString(tensor.storage.shape)}});
    };
    const auto field = [](const KeyField& f) {
        return Object({{"name", Quoted(f.name)},
                       {"kind", std::to_string(f.kind)},
                       {"bits", std::to_string(f.bits)},
                       {"values", Numbers(f.values)}});
    };
    std::ofstream("tiling.bin").write(static_cast<const char*>(call.tiling.GetData()), call.tiling.GetCapacity());
    return Object({{"failed", Quoted(failed)},
                   {"errors", List(registry.errors, Quoted)},
                   {"outputs", List(call.outputs, output)},
                   {"blocks", std::to_string(call.blocks)},
                   {"clears", call.clears ? "true" : "false"},
                   {"key", std::to_string(call.key)},
                   {"key_fields", List(registry.keyFields, field)},
                   {"tiling_size", std::to_string(call.tiling.size)},
                   {"workspace", std::to_string(call.workspaces[0])},
                   {"structs", Pairs(registry.structs)},
                   {"tilings", Pairs(registry.tilings)}});
}
}  // namespace

Implementation& ImplementationOf(const std::string& opType) { return TheRegistry().implementations[opType]; }
bool Define(ops::OpDef* (*make)()) { return TheRegistry().definitions.push_back(make), true; }
bool DeclareTiling(const char* name, const std::string& fields)
{
    return TheRegistry().structs.emplace_back(name, fields), true;
}
bool RegisterTiling(const char* opType, const char* name)
{
    return TheRegistry().tilings.emplace_back(opType, name), true;
}

KeyFields DeclareKey(KeyFields fields)
{
    for (KeyField& field : fields) {
        if (field.kind != KeyField::kInteger) continue;
        const std::vector<uint64_t> listed =
            std::move(field.values);  // the style, then for ranges their count and bounds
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
    uint64_t key = 0;
    for (size_t index = 0, shift = 0; index < std::min(fields.size(), values.size()); shift += fields[index++].bits) {
        const std::vector<uint64_t>& listed = fields[index].values;
        const size_t place = std::find(listed.begin(), listed.end(), values[index]) - listed.begin();
        if (fields[index].kind == KeyField::kInteger && place == listed.size()) return UINT64_MAX;
        key |= (fields[index].kind == KeyField::kInteger ? place : values[index]) << shift;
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

int main(int count, char** arguments)
{
    std::vector<ops::OpDef*> definitions;
    for (const auto make : sim::TheRegistry().definitions) definitions.push_back(make());
    if (count > 1) sim::call.opType = arguments[1];
    const std::string answer =
        count > 1 ? sim::Answer(sim::Plan(sim::ImplementationOf(arguments[1]))) : sim::List(definitions, sim::Describe);
    std::ofstream("answer.json") << answer;
}
