# cmake -DROOT=dir -P layers.cmake fails if an #include goes against the layers of server/fleet.

# Each may use only itself and those before it.
set(layers base durable definitions values registry station api)

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/server/*.h ${ROOT}/server/*.cc)
foreach(file ${files})
  if(file MATCHES "^server/fleet/([a-z]+)/")
    list(FIND layers ${CMAKE_MATCH_1} rank)
    math(EXPR count "${rank} + 1")
    list(SUBLIST layers 0 ${count} usable)
    list(JOIN usable "|" usable)
    set(allowed "^server/(fleet/(${usable})/|store/(store|stored\\.pb|history)\\.h|status_macros\\.h)")
  elseif(file MATCHES "^server/fleet/")
    set(allowed "^server/(fleet/|store/store\\.h|status_macros\\.h)")
  elseif(file MATCHES "^server/store/")
    set(allowed "^server/(store/|status_macros\\.h)")
  else()
    # The rest of the server comes in by the door.
    set(allowed "^server/(fleet/(fleet\\.h|base/)|(cluster|http|rpc|store)/|[a-z_]+\\.h)")
  endif()
  file(STRINGS ${ROOT}/${file} includes REGEX "^#include \"server/")
  foreach(line ${includes})
    string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" included "${line}")
    if(NOT included MATCHES "${allowed}")
      message(SEND_ERROR "${file} may not include ${included}: see docs/architecture.md")
    endif()
  endforeach()
endforeach()
