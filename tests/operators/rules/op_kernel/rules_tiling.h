#pragma once

struct RulesTiling {
    char kernel[64];
    bool faulty;
};
