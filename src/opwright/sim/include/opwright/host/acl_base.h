// The part of acl that tiling code uses too: its results, and the toolkit's version.
#pragma once

#include <cstdint>

using aclError = int;
constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_FAILURE = 500001;

// The version is 9.0.0, the last without the tensor API, which is not modelled.
inline aclError aclsysGetVersionNum(const char*, int32_t* version)
{
    *version = 90'000'000;
    return ACL_SUCCESS;
}
