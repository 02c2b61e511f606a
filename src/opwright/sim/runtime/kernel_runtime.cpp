// The kernel's runtime as one translation unit, which compiles in a fraction of the time of its parts.
#include "acl.cpp"
#include "buffers.cpp"
#include "global_memory.cpp"
#include "instructions.cpp"
#include "launch.cpp"
#include "local_memory.cpp"
#include "ordering.cpp"
#include "report.cpp"
