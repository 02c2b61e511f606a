// Tiling data that is declared field by field.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace optiling {
// Its saved form is a struct of the same fields, which the build declares for the kernel.
class TilingDef {
public:
    size_t GetDataSize() const { return size_; }
    void SaveToBuffer(void* buffer, size_t capacity) const
    {
        if (capacity >= size_) std::memcpy(buffer, bytes_->data(), bytes_->size());
        for (const auto& [member, offset] : nested_)
            Member(member).SaveToBuffer(static_cast<char*>(buffer) + offset, capacity - offset);
    }
    void LoadFrom(const void* fields) { std::memcpy(bytes_->data(), fields, bytes_->size()); }

    static constexpr bool kKernelsHaveIt = false;  // or else the build declares it for them
    std::string declaration;                       // of the fields, as C++

protected:
    size_t Field(const std::string& text, size_t size, size_t alignment)
    {
        const size_t offset = (bytes_->size() + alignment - 1) / alignment * alignment;
        bytes_->resize(offset + size);
        size_ = (bytes_->size() + 7) / 8 * 8;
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
        return reinterpret_cast<T*>(const_cast<char*>(bytes_->data()) + offset);
    }

private:
    const TilingDef& Member(ptrdiff_t distance) const
    {
        return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + distance);
    }
    // A copy shares them, as the vendor's does, and tiling code relies on that.
    std::shared_ptr<std::vector<char>> bytes_ = std::make_shared<std::vector<char>>();
    std::vector<std::pair<ptrdiff_t, size_t>> nested_;
    size_t size_ = 0;
};
}  // namespace optiling

#ifndef SIM_DECLARE_TILING
namespace sim {
bool DeclareTiling(const char* name, const std::string& fields);
}
#define SIM_DECLARE_TILING ::sim::DeclareTiling
#endif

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
    size_t name##At_ =                           \
        (name.kKernelsHaveIt || SIM_DECLARE_TILING(#Type, name.declaration), Nest(name, #Type " " #name));
#define END_TILING_DATA_DEF \
    }                       \
    ;
