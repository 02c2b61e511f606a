#pragma once

constexpr int kSide = 64;

struct CubeTiling {
    char fault[64];
};
