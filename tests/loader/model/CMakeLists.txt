find_package(rapidcheck REQUIRED)

plugin_fixture(hollow hollow.c)

opyard_add_test(model_test LABEL loader SOURCES model.cpp model_test.cpp scenario.cpp subject.cpp
  LIBRARIES opyard rapidcheck NEEDS fixture_hollow)
