# ops-nn reaches the kernel's test only through this file. ops-math goes straight to it, and does not read this one.
add_subdirectory(ut/op_kernel)
