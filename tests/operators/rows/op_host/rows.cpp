#include "../../functions/op_host/functions.cpp"
