# Sets `filter` to a GoogleTest filter for the tests in the given sources that start threads, or to
# nothing if there are none. A test counts if its body does so, or any helper in its file. If only
# the product starts them, the test says "starts threads" in a comment.
function(opyard_find_threaded_tests filter)
  set(starts_threads "std::j?thread[^:]|std::async|pthread_create|starts threads")
  set(patterns "")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} text)
    string(REGEX REPLACE "[][;\\]" "" text "${text}") # these would split or join a list's items
    string(REPLACE "\nTEST" ";TEST" text "${text}")
    string(REPLACE "\n}\n" ";\n" helpers "${text}")
    set(tests ${helpers})
    list(FILTER tests INCLUDE REGEX "^TEST")
    list(FILTER helpers EXCLUDE REGEX "^TEST")
    if(NOT helpers MATCHES "${starts_threads}")
      list(FILTER tests INCLUDE REGEX "${starts_threads}")
    endif()
    foreach(test IN LISTS tests)
      string(REGEX MATCH "[(][ \n]*([A-Za-z0-9_]+),[ \n]*([A-Za-z0-9_]+)" heading "${test}")
      set(name ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
      list(APPEND patterns ${name} */${name}/*) # the second is for a test with parameters
    endforeach()
  endforeach()
  list(JOIN patterns : patterns)
  set(${filter} "${patterns}" PARENT_SCOPE)
endfunction()
