// The cube unit's runtime as one translation unit.
#include "copies.cpp"
#include "fixpipe.cpp"
#include "loads.cpp"
#include "matmul.cpp"
#include "matmul_callbacks.cpp"
#include "matrices.cpp"
#include "mmad.cpp"
#include "products.cpp"
