#pragma once

struct ProbeTiling {
    char kernel[32];
    int variant;
};
