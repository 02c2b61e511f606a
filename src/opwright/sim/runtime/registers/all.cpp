// The runtime of the 950's vector functions, as one translation unit.
#include "arithmetic.cpp"
#include "function.cpp"
#include "lanes.cpp"
#include "memory.cpp"
#include "rearranging.cpp"
#include "threads.cpp"
#include "transfers.cpp"
