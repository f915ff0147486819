# isobit_embed(TARGET SYMBOL FILES...) adds to TARGET an isobit_embedded called SYMBOL, with the
# text of FILES, which lie under src. At build time this file runs as a script to write it.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(isobit_embed target symbol)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    string(JOIN | files ${ARGN})
    add_custom_command(OUTPUT ${output} VERBATIM DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
        COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DSYMBOL=${symbol}
                -DFILES=${files} -DOUTPUT=${output} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    target_sources(${target} PRIVATE ${output})
  endfunction()
  return()
endif()

string(REPLACE | ";" files "${FILES}")
list(LENGTH files count)
foreach(file IN LISTS files)
  cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${ROOT})
  file(RELATIVE_PATH name ${ROOT} ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "\"${bytes}\",\n")
endforeach()
string(SHA256 digest "${names}${texts}")
string(SUBSTRING ${digest} 0 16 digest)
file(WRITE ${OUTPUT} "#include \"runtime/embedded.h\"
static const char *const names[] = {\n${names}};
static const char *const texts[] = {\n${texts}};
const isobit_embedded ${SYMBOL} = {${count}, names, texts, \"${digest}\"};\n")
