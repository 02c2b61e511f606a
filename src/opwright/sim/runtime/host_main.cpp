// The host program. With no argument it prints each OpDef. With an op type it plans the call in `call.txt`: it runs
// inference and tiling. Either answer is JSON, in `answer.json`. It follows host_runtime.cpp in one unit.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "json.h"

namespace sim {
fe::PlatFormInfos& Platform() { return call.platform; }

namespace {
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
    std::snprintf(text, sizeof(text), "%.20Lg", scalar.value);
    return text;
}

std::string Parameters(const std::deque<ops::OpParamDef>& parameters)
{
    return List(parameters, [](const ops::OpParamDef& p) {
        return Object({{"name", Quoted(p.name)},
                       {"option", std::to_string(p.option)},
                       {"types", Numbers(p.types)},
                       {"formats", Numbers(p.formats)},
                       {"follows", Quoted(p.follows)},
                       {"combines", p.combines ? "true" : "false"},
                       {"is_computed", p.isComputed ? "true" : "false"},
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
                   {"chips", List(definition->core.chips, chip)},
                   {"is_tiled", definition->core.implementation.tiling ? "true" : "false"},
                   {"structs", Pairs(TheRegistry().structs)},
                   {"tilings", Pairs(TheRegistry().tilings)}});
}

const void* Mapped(const std::string& path)
{
    const int file = open(path.c_str(), O_RDONLY);
    return file < 0 ? nullptr : mmap(nullptr, lseek(file, 0, SEEK_END) + 1, PROT_READ, MAP_PRIVATE, file, 0);
}

std::set<size_t> expected;  // the outputs whose shapes the caller has named, though inference comes first

bool isUninferred = false;  // whether inference has refused a call whose shapes are all expected

gert::Shape ReadShape(std::istream& text)
{
    gert::Shape shape;
    int rank = 0;
    text >> rank;
    for (int64_t dim; rank-- && text >> dim;) shape.AppendDim(dim);
    return shape;
}

// Reads `call.txt`, and gives the outputs as they are there. An output that the caller has fixed has `values`.
std::vector<gert::Tensor> ReadCall()
{
    std::ifstream text("call.txt");
    call.platform.Read(text);
    bool onDevice, closesGaps;
    text >> onDevice >> closesGaps;
    for (std::string role, file; text >> role >> file;) {
        if (role == "attribute" || role == "list") {
            size_t count;
            text >> count;
            call.attributes.values.push_back(role == "list" ? new gert::ContinuousVector{count, Mapped(file)}
                                                            : Mapped(file));
            continue;
        }
        if (role == "original") {  // of the latest input or output, as `file` says
            gert::Tensor& tensor = (file == "output" ? call.outputs : call.inputs).back();
            int format;
            text >> format;
            tensor.originFormat = ge::Format(format);
            tensor.storage.origin = ReadShape(text);
            continue;
        }
        if (role == "expected") {
            expected.insert(call.outputs.size() - 1);
            continue;
        }
        auto& tensors = role == "output" ? call.outputs : call.inputs;
        auto& parameters = role == "output" ? call.results : call.parameters;
        gert::Tensor& tensor = tensors.emplace_back();
        int member, type, format;
        text >> member >> tensor.present >> type >> format;
        if (member == 0) parameters.push_back({tensors.size() - 1, 0});
        parameters.back().count += tensor.present;
        if (onDevice) tensor.placement = gert::kOnDeviceHbm;
        tensor.type = ge::DataType(type);
        tensor.format = ge::Format(format);
        tensor.values = Mapped(file);
        tensor.storage.shape = ReadShape(text);
        if (closesGaps && !tensor.present) tensors.pop_back();
    }
    return call.outputs;
}

bool IsKnown(const gert::Shape& shape)
{
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        if (shape[axis] < 0) return false;
    }
    return true;
}

bool IsInBlocks(const gert::Tensor& tensor)
{
    using namespace ge;
    return std::set{FORMAT_NC1HWC0, FORMAT_FRACTAL_Z, FORMAT_FRACTAL_NZ, FORMAT_NDC1HWC0, FORMAT_FRACTAL_Z_3D}.count(
        tensor.format);
}

// A shape that inference leaves open becomes the largest of its range, or else the one that the caller expects. So does
// any shape in a call with a blocked format, since inference is for the original shapes and not for the stored ones.
bool BoundShapes(const Implementation& functions, const std::vector<gert::Tensor>& given)
{
    gert::InferShapeRangeContext ranges;
    const bool hasBlocks = std::any_of(call.inputs.begin(), call.inputs.end(), IsInBlocks) ||
                           std::any_of(given.begin(), given.end(), IsInBlocks);
    for (size_t index = 0; index < given.size(); ++index) {
        gert::Shape& shape = call.outputs[index].storage.shape;
        if (hasBlocks && expected.count(index)) shape = given[index].storage.shape;
        if (IsKnown(shape) || given[index].values) continue;
        if (functions.inferRange && ranges.outputs.empty() && functions.inferRange(&ranges)) return false;
        if (const gert::Shape* largest = ranges.GetOutputShapeRange(index)->GetMax()) shape = *largest;
        if (!IsKnown(shape) && expected.count(index)) shape = given[index].storage.shape;
    }
    return true;
}

// Gives the step that failed, if any.
std::string Plan(const Implementation& functions)
{
    const std::vector<gert::Tensor> given = ReadCall();
    for (const void* value : functions.privateAttributes) call.attributes.values.push_back(value);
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
    if (open && functions.inferShape && functions.inferShape(&shapes)) {
        for (size_t index = 0; index < given.size(); ++index) {
            if (!given[index].values && !expected.count(index)) return "shape inference";
            call.outputs[index].storage = given[index].storage;
        }
        isUninferred = true;
        TheRegistry().errors.clear();
    }
    if (!BoundShapes(functions, given)) return "the inference of shape ranges";
    for (size_t index = 0; index < given.size(); ++index) {
        if (given[index].type != ge::DT_UNDEFINED) call.outputs[index].type = given[index].type;
        if (given[index].values) call.outputs[index] = given[index];
        if (call.outputs[index].type == ge::DT_UNDEFINED) return "ambiguous";
    }
    if (functions.parse) {
        call.compileInfo = functions.newCompileInfo();
        if (functions.parse(&parsing)) return "TilingParse";
    }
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
                   {"is_uninferred", isUninferred ? "true" : "false"},
                   {"outputs", List(call.outputs, output)},
                   {"blocks", std::to_string(call.blocks)},
                   {"clears", call.clears ? "true" : "false"},
                   {"key", std::to_string(call.key)},
                   {"key_fields", List(registry.keyFields, field)},
                   {"tiling_size", std::to_string(call.tiling.size)},
                   {"workspace", std::to_string(call.workspaces[0])}});
}
}  // namespace

void RefuseCall(const char* reason)
{
    TheRegistry().errors = {reason};
    std::ofstream("answer.json") << Answer("unsupported");
    std::_Exit(0);
}
}  // namespace sim

int main(int count, char** arguments)
{
    const std::vector<ops::OpDef*> definitions = sim::Definitions();
    if (count > 1) sim::call.opType = arguments[1];
    const std::string answer =
        count > 1 ? sim::Answer(sim::Plan(sim::ImplementationOf(arguments[1]))) : sim::List(definitions, sim::Describe);
    std::ofstream("answer.json") << answer;
}
