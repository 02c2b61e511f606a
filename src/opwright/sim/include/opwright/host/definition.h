// OpDef: an operator's inputs, outputs, attributes and chips.
#pragma once

#include <deque>

#include "contexts.h"
#include "support_checks.h"

// A setting that steers only the vendor's build.
#define SIM_BUILD_SETTING(Class, Name) \
    template <typename... Values>      \
    Class& Name(Values...)             \
    {                                  \
        return *this;                  \
    }

namespace ops {
enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };

enum class ScalarType : uint32_t { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <typename T>
    ScalarVar(ScalarType, T number) : value(number)
    {
    }
    long double value;  // which holds every 64-bit integer
};

struct OpParamDef {
    OpParamDef& ParamType(Option value)
    {
        option = value;
        return *this;
    }
    OpParamDef& DataType(std::vector<ge::DataType> values)
    {
        types = values;
        return *this;
    }
    OpParamDef& DataTypeList(std::vector<ge::DataType> values)
    {
        combines = true;
        return DataType(values);
    }
    OpParamDef& Follow(const char* other, FollowType what = FollowType::ALL)
    {
        if (what == FollowType::ALL || what == FollowType::DTYPE) follows = other;
        return *this;
    }
    OpParamDef& InitValue(uint64_t) { return InitValue({ScalarType::UINT64, 0}); }  // this form only clears
    OpParamDef& InitValue(const ScalarVar& value)
    {
        initial.assign(1, value);
        return *this;
    }
    template <typename = void>  // so that {type, 0} is one ScalarVar
    OpParamDef& InitValue(const std::vector<ScalarVar>& values)
    {
        initial = values;
        return *this;
    }
    OpParamDef& Format(std::vector<ge::Format> values)
    {
        formats = values;
        return *this;
    }
    OpParamDef& FormatList(std::vector<ge::Format> values) { return Format(values); }
    OpParamDef& OutputShapeDependOnCompute()
    {
        isComputed = true;
        return *this;
    }
    OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }  // these only name a built kernel
    OpParamDef& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
    SIM_BUILD_SETTING(OpParamDef, AutoContiguous)
    SIM_BUILD_SETTING(OpParamDef, IgnoreContiguous)
    SIM_BUILD_SETTING(OpParamDef, Scalar)
    SIM_BUILD_SETTING(OpParamDef, ScalarList)
    SIM_BUILD_SETTING(OpParamDef, To)
    SIM_BUILD_SETTING(OpParamDef, ValueDepend)
    SIM_BUILD_SETTING(OpParamDef, Version)

    std::string name, follows;
    Option option = REQUIRED;
    std::vector<ge::DataType> types;
    std::vector<ge::Format> formats;
    std::vector<ScalarVar> initial;
    bool combines = false;    // whether any of its dtypes goes with any of the others'
    bool isComputed = false;  // whether the kernel decides its shape
};

struct OpAttrDef {
    OpAttrDef& AttrType(Option value)
    {
        option = value;
        return *this;
    }
    OpAttrDef& Bool()
    {
        type = "bool";
        return *this;
    }
    OpAttrDef& Int()
    {
        type = "int";
        return *this;
    }
    OpAttrDef& Float()
    {
        type = "float";
        return *this;
    }
    OpAttrDef& String()
    {
        type = "string";
        return *this;
    }
    OpAttrDef& ListInt()
    {
        type = "list_int";
        return *this;
    }
    OpAttrDef& ListFloat()
    {
        type = "list_float";
        return *this;
    }
    OpAttrDef& Bool(bool value) { return Bool().Default<bool>({value}); }
    OpAttrDef& Int(int64_t value) { return Int().Default<int64_t>({value}); }
    OpAttrDef& Float(float value) { return Float().Default<float>({value}); }
    OpAttrDef& String(const char* value) { return String().Default<char>({value, value + std::string(value).size()}); }
    OpAttrDef& ListInt(std::vector<int64_t> values) { return ListInt().Default(values); }
    OpAttrDef& ListFloat(std::vector<float> values) { return ListFloat().Default(values); }
    SIM_BUILD_SETTING(OpAttrDef, Version)

    template <typename T>
    OpAttrDef& Default(std::vector<T> values)
    {
        hasDefault = true;
        bytes.clear();
        for (const T value : values) bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
        return *this;
    }
    std::string name, type, bytes;
    Option option = REQUIRED;
    bool hasDefault = false;
};

struct OpParameters {
    OpParamDef& Input(const char* name) { return Named(inputs, name); }
    OpParamDef& Output(const char* name) { return Named(outputs, name); }

    template <typename T>
    static T& Named(std::deque<T>& items, const char* name)
    {
        for (T& item : items) {
            if (item.name == name) return item;
        }
        items.emplace_back().name = name;
        return items.back();
    }
    std::deque<OpParamDef> inputs, outputs;
};

// A chip's own dtypes, and its kernel's file.
struct OpAICoreConfig : OpParameters {
    OpAICoreConfig(const char* = nullptr) {}
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value)
    {
        if (std::string(key) == "opFile.value") file = value;
        return *this;
    }
    SIM_BUILD_SETTING(OpAICoreConfig, DynamicCompileStaticFlag)
    SIM_BUILD_SETTING(OpAICoreConfig, DynamicFormatFlag)
    SIM_BUILD_SETTING(OpAICoreConfig, DynamicRankSupportFlag)
    SIM_BUILD_SETTING(OpAICoreConfig, DynamicShapeSupportFlag)
    SIM_BUILD_SETTING(OpAICoreConfig, NeedCheckSupportFlag)
    SIM_BUILD_SETTING(OpAICoreConfig, PrecisionReduceFlag)

    std::string file;
};

struct OpAICoreDef {
    OpAICoreDef& SetTiling(decltype(sim::Implementation::tiling) function)
    {
        implementation.Tiling(function);
        return *this;
    }
    OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = {})
    {
        chips.emplace_back(soc, config);
        return *this;
    }
    OpAICoreDef& SetCheckSupport(optiling::OP_CHECK_FUNC function)
    {
        checkSupport = function;
        return *this;
    }
    optiling::OP_CHECK_FUNC GetCheckSupport() const { return checkSupport; }
    OpAICoreDef& SetOpSelectFormat(optiling::OP_CHECK_FUNC) { return *this; }  // a call here has its formats already

    sim::Implementation& implementation;
    std::vector<std::pair<std::string, OpAICoreConfig>> chips;
    optiling::OP_CHECK_FUNC checkSupport = nullptr;
};

struct OpDef : OpParameters {
    explicit OpDef(const char* type) : opType(type), core{sim::ImplementationOf(type), {}} {}
    OpAttrDef& Attr(const char* name) { return Named(attributes, name); }
    OpAICoreDef& AICore() { return core; }
    OpDef& SetInferShape(decltype(sim::Implementation::inferShape) function)
    {
        core.implementation.InferShape(function);
        return *this;
    }
    OpDef& SetInferDataType(decltype(sim::Implementation::inferDataType) function)
    {
        core.implementation.InferDataType(function);
        return *this;
    }

    std::string opType;
    std::deque<OpAttrDef> attributes;
    OpAICoreDef core;
};
}  // namespace ops

namespace sim {
// The definition is made once main has begun, since it may use constants of its own file.
bool Define(ops::OpDef* (*make)());
}  // namespace sim

#define OP_ADD(OpType, ...)                           \
    [[maybe_unused]] static bool simDefined##OpType = \
        ::sim::Define([]() -> ::ops::OpDef* { return new OpType(#OpType); })
