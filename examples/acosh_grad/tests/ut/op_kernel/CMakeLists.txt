# The kernel's test, for one combination of dtypes. Change the macros to test another.
if(UT_TEST_ALL OR OP_KERNEL_UT)
    set(host ${CMAKE_CURRENT_SOURCE_DIR}/../../../op_host)
    AddOpTestCase(acosh_grad "ascend910b"
        "-DDTYPE_Y=float -DDTYPE_DY=float -DDTYPE_Z=float"
        "${host}/acosh_grad_tiling.cpp")
endif()
