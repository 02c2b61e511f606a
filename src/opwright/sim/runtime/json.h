// Text as a JSON string.
#pragma once

#include <cstdio>
#include <string>

namespace sim {
inline std::string Quoted(const std::string& text)
{
    std::string quoted = "\"";
    for (const unsigned char letter : text) {
        char escape[8];
        std::snprintf(escape, sizeof(escape), letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c",
                      letter);
        quoted += escape;
    }
    return quoted + '"';
}
}  // namespace sim
