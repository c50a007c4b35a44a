add_library(grove_engine STATIC
  compile.cc
  internal/blackboard.cc
  internal/code.cc
  internal/convert.cc
  internal/debugger.cc
  internal/expiry.cc
  internal/machine.cc
  internal/machine_halt.cc
  internal/machine_values.cc
  internal/persistence.cc
  internal/text.cc
  nodes/blackboard_nodes.cc
  nodes/branches.cc
  nodes/custom_leaf.cc
  nodes/decorators.cc
  nodes/kind.cc
  nodes/loops.cc
  nodes/nav2.cc
  nodes/nav2_controllers.cc
  nodes/nav2_geometry.cc
  nodes/parallels.cc
  nodes/reserve.cc
  nodes/sequences.cc
  nodes/timers.cc
  orders.cc
  program.cc
  script/compiler.cc
  script/interpreter.cc
  script/lexer.cc
  script/shortcut.cc
  tree.cc
  types.cc
  value.cc
  xml/attributes.cc
  xml/classify.cc
  xml/definitions.cc
  xml/dialect.cc
  xml/document.cc
  xml/expander.cc
  xml/includes.cc
  xml/library.cc
  xml/linker.cc
  xml/lint.cc
  xml/remarks.cc
  xml/report.cc
  xml/templates.cc
)
add_library(Grove::engine ALIAS grove_engine)
set_target_properties(grove_engine PROPERTIES EXPORT_NAME engine POSITION_INDEPENDENT_CODE ON)
target_compile_features(grove_engine PUBLIC cxx_std_20)
target_compile_options(grove_engine PRIVATE -fno-semantic-interposition)
target_include_directories(grove_engine PUBLIC $<BUILD_INTERFACE:${GROVE_INCLUDE_DIR}>)
target_link_libraries(grove_engine PUBLIC absl::statusor PRIVATE absl::strings tinyxml2::tinyxml2)
