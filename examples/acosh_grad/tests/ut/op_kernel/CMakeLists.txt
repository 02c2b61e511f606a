# The kernel's test, for one combination of dtypes. Change the macros to test another.
if(NOT (UT_TEST_ALL OR OP_KERNEL_UT))
    return()
endif()
set(macros "-DDTYPE_Y=float -DDTYPE_DY=float -DDTYPE_Z=float")

# The chip that is being built for, and its model in the CPU debugger.
if("ascend910b" IN_LIST ASCEND_COMPUTE_UNIT)
    set(soc ascend910b)
    set(model ascend910B1)
elseif("ascend910_93" IN_LIST ASCEND_COMPUTE_UNIT)
    set(soc ascend910_93)
    set(model Ascend910_9391)
else()
    return()
endif()

if(NOT DEFINED OPS_NN_DIR)
    set(host ${CMAKE_CURRENT_SOURCE_DIR}/../../../op_host)
    AddOpTestCase(acosh_grad ${soc} "${macros}" ${host}/acosh_grad_tiling.cpp)
    return()
endif()

AddOpTestCase(acosh_grad ${model} "${macros}" UT_SRC_DIR ${CMAKE_CURRENT_SOURCE_DIR})

# The test runs the host's tiling. ops-nn's program for kernel tests lacks the executor for that, and looks for a tiling
# library that nothing makes. The first operator that needs them adds both.
set(test opkernel_acosh_grad)
if(TARGET ${test})
    target_include_directories(${test} PRIVATE ${OP_TILING_INCLUDE} ${JSON_INCLUDE})
    get_property(added GLOBAL PROPERTY KERNEL_UT_HAS_TILING)
    if(NOT added)
        set_property(GLOBAL PROPERTY KERNEL_UT_HAS_TILING TRUE)
        set(common ${OPS_NN_DIR}/tests/ut/common)
        add_library(kernel_ut_tiling OBJECT ${common}/tiling_case_executor.cpp ${common}/tiling_context_faker.cpp)
        target_include_directories(kernel_ut_tiling PRIVATE $<TARGET_PROPERTY:${test},INCLUDE_DIRECTORIES>)
        target_compile_definitions(kernel_ut_tiling PRIVATE BUILD_SOC_VERSION=${soc} LOG_CPP)
        target_compile_options(kernel_ut_tiling PRIVATE -fno-access-control)
        target_link_libraries(kernel_ut_tiling PRIVATE intf_llt_pub_asan_cxx17 dlog_headers c_sec gtest PUBLIC platform)
        set_property(GLOBAL APPEND PROPERTY OPKERNEL_OBJECT_LIBS kernel_ut_tiling)

        string(REPLACE "ascend" "Ascend" library_model ${model})
        set(library acosh_grad_${library_model}_tiling_tmp)
        add_dependencies(kernel_ut_tiling json ${library})
        add_custom_command(TARGET ${library} POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:${library}>
            ${CMAKE_BINARY_DIR}/tests/ut/op_kernel/libnn_op_kernel_ut_tiling.so)
    endif()
endif()
