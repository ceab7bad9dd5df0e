opyard_add_test(call_test LABEL core
  SOURCES calls_test.cpp destination_test.cpp fast_path_test.cpp redispatch_test.cpp
  LIBRARIES opyard_dispatch_fixture)

# The sanitizers need operator new for themselves.
if(NOT OPYARD_SANITIZE)
  opyard_add_test(allocation_test LABEL core
    SOURCES allocation_test.cpp LIBRARIES opyard_dispatch_fixture)
endif()
