grove_program_test(test_install.py)
# The consumer must be built with the libraries' sanitizers, if any.
set_property(TEST package.test_install APPEND PROPERTY ENVIRONMENT "CXXFLAGS=${CMAKE_CXX_FLAGS}")
