# Assembles the package in build/python, for PYTHONPATH. Users install it with pip.
find_program(GROVE_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS grove/*.py)
file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/grove/v1/*.proto)
set(root ${PROJECT_BINARY_DIR}/python)
add_custom_command(OUTPUT ${root}/grove/v1/__init__.py
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${root}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/grove ${root}/grove
  COMMAND ${GROVE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${root}
  DEPENDS generate.py ${modules} ${protos} VERBATIM)
add_custom_target(grove-python ALL DEPENDS ${root}/grove/v1/__init__.py)
