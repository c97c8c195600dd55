# The test python/NAME is NAME_test.py, on the package in the build folder. check_wheel.sh is apart,
# since it needs a wheel: ./dev test --wheel runs it.

if(NOT TARGET python_package)
  return()
endif()

set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1 SCHED_CACHE_DIR=
                CC=${CMAKE_C_COMPILER} PTXSIM_DIR=${PROJECT_BINARY_DIR}/ptxsim
                MESA_SHADER_CACHE_DISABLE=true)
file(GLOB files CONFIGURE_DEPENDS *_test.py)
foreach(file ${files})
  get_filename_component(stem ${file} NAME_WE)
  string(REGEX REPLACE "_test$" "" name ${stem})
  add_test(NAME python/${name} COMMAND Python3::Interpreter -X dev ${file})
  set_tests_properties(
    python/${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300
    SKIP_REGULAR_EXPRESSION "No module named '(numpy|ml_dtypes|onnx|onnxscript|torch)';there is no Vulkan device")
endforeach()
