# Joins include/reprise/kernel/*.h into the string that every kernel is compiled behind.
function(reprise_embed_prelude output)
  set(text "")
  foreach(part base cpu cuda cuda_operators element faults math vector span view stack standard
      random print signature)
    set(path ${PROJECT_SOURCE_DIR}/include/reprise/kernel/${part}.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} contents)
    string(APPEND text "#line 1 \"reprise/kernel/${part}.h\"\n${contents}")
  endforeach()
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
namespace reprise {
extern const char* const kKernelPrelude = R"prelude(@text@)prelude";
}
]])
endfunction()
