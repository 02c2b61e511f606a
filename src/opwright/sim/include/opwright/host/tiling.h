// The registration of tiling data, and tiling keys that are made of template arguments.
#pragma once

#include "contexts.h"
#include "tiling_def.h"

namespace sim {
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
