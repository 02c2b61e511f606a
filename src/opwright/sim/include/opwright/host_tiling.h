// Tiling data that is declared field by field, and tiling keys that are made of template arguments.
#pragma once

#include <cstring>

#include "host_contexts.h"

namespace optiling {
// Its saved form is a struct of the same fields, which the build declares for the kernel.
class TilingDef {
public:
    size_t GetDataSize() const { return size_; }
    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        if (capacity >= size_) std::memcpy(buffer, bytes_.data(), bytes_.size());
        for (const auto& [member, offset] : nested_)
            Member(member).SaveToBuffer(static_cast<char*>(buffer) + offset, capacity - offset);
    }
    std::string declaration;  // of the fields, as C++

protected:
    size_t Field(const std::string& text, size_t size, size_t alignment)
    {
        const size_t offset = (bytes_.size() + alignment - 1) / alignment * alignment;
        bytes_.resize(offset + size);
        size_ = (bytes_.size() + 7) / 8 * 8;
        declaration += text + "; ";
        return offset;
    }
    size_t Nest(const TilingDef& inner, const char* text)
    {
        const size_t offset = Field(text, inner.size_, 8);
        nested_.emplace_back(reinterpret_cast<const char*>(&inner) - reinterpret_cast<const char*>(this), offset);
        return offset;
    }
    template <typename T>
    T* At(size_t offset) const
    {
        return reinterpret_cast<T*>(const_cast<char*>(bytes_.data()) + offset);
    }

private:
    const TilingDef& Member(ptrdiff_t distance) const
    {
        return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + distance);
    }
    std::vector<char> bytes_;
    std::vector<std::pair<ptrdiff_t, size_t>> nested_;
    size_t size_ = 0;
};
}  // namespace optiling

namespace sim {
bool DeclareTiling(const char* name, const std::string& fields);
bool RegisterTiling(const char* opType, const char* name);

// One of the kernel's template parameters. An integer's share of the key is its value's place in the list.
struct KeyField {
    enum Kind { kInteger, kPlain, kDataType, kBool };
    const char* name;
    Kind kind;
    int bits;
    std::vector<uint64_t> values;
};
using KeyFields = std::vector<KeyField>;
KeyFields DeclareKey(KeyFields fields);
uint64_t EncodeKey(const KeyFields& fields, std::vector<uint64_t> values);
}  // namespace sim

#define BEGIN_TILING_DATA_DEF(Name) struct Name : ::optiling::TilingDef {
#define TILING_DATA_FIELD_DEF(Type, name)                                   \
    size_t name##At_ = Field(#Type " " #name, sizeof(Type), alignof(Type)); \
    void set_##name(Type value) { *At<Type>(name##At_) = value; }           \
    Type get_##name() const { return *At<Type>(name##At_); }
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                                          \
    size_t name##At_ =                                                                                        \
        Field(#Type " " #name "[" + std::to_string(count) + "]", sizeof(Type) * (count), alignof(Type));      \
    void set_##name(const Type* values) { std::memcpy(At<Type>(name##At_), values, sizeof(Type) * (count)); } \
    Type* get_##name() const { return At<Type>(name##At_); }
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    Type name;                                   \
    size_t name##At_ = (::sim::DeclareTiling(#Type, name.declaration), Nest(name, #Type " " #name));
#define END_TILING_DATA_DEF \
    }                       \
    ;
#define REGISTER_TILING_DATA_CLASS(OpType, Name)     \
    [[maybe_unused]] static bool simTiling##OpType = \
        ::sim::DeclareTiling(#Name, Name().declaration) && ::sim::RegisterTiling(#OpType, #Name);

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))
#define ASCENDC_TPL_UINT_DECL(name, bits, ...)                  \
    ::sim::KeyField                                             \
    {                                                           \
        #name, ::sim::KeyField::kInteger, bits, { __VA_ARGS__ } \
    }
#define ASCENDC_TPL_BOOL_DECL(name, ...)     \
    ::sim::KeyField                          \
    {                                        \
        #name, ::sim::KeyField::kBool, 1, {} \
    }
#define ASCENDC_TPL_DATATYPE_DECL(name, ...)     \
    ::sim::KeyField                              \
    {                                            \
        #name, ::sim::KeyField::kDataType, 8, {} \
    }
#define ASCENDC_TPL_DTYPE_DECL(name, ...)                  \
    ::sim::KeyField                                        \
    {                                                      \
        #name, ::sim::KeyField::kPlain, 8, { __VA_ARGS__ } \
    }
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_ARGS_DECL(OpType, ...) static const ::sim::KeyFields simKeyFields = ::sim::DeclareKey({__VA_ARGS__})
#define ASCENDC_TPL_SEL(...)
#define GET_TPL_TILING_KEY(...) ::sim::EncodeKey(simKeyFields, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
