# Writes HEADER, in which each NAME.KIND of the further arguments is a C string, NAME_KIND, so that
# a program runs from any folder.
function(embed_texts header)
  set(texts "")
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    string(MAKE_C_IDENTIFIER ${file} name)
    string(APPEND texts "static const char ${name}[] = {${bytes} 0};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${header} CONTENT "@texts@" @ONLY)
endfunction()
