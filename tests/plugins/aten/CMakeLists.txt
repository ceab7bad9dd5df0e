opyard_add_test(aten_test LABEL plugins
  SOURCES
    factory_copies_test.cpp factory_test.cpp indexing_test.cpp linalg_test.cpp loss_test.cpp
    nn_convolution_test.cpp nn_images_test.cpp nn_normalization_test.cpp nn_softmax_test.cpp
    nn_test.cpp pointwise_functions_test.cpp pointwise_test.cpp random_test.cpp
    reduction_sorting_test.cpp reduction_test.cpp result_strides_test.cpp shape_test.cpp
    shape_views_test.cpp symbolic_test.cpp variants_test.cpp ../formula.cpp
  LIBRARIES opyard_operator_fixture ${OpenMP_CXX_LIBRARIES}
  NEEDS bundled_plugins)

add_subdirectory(gradients)
add_subdirectory(decompositions)
