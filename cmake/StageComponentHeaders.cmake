# cmake -D CC=COMPILER -D SOURCE=FOLDER -D STAGED=FOLDER -D VERSION=TEXT -P StageComponentHeaders.cmake
# Copies the internal headers that the compiler finds behind ucc/api/tutti/component.h. A hash of them is part of the
# version, so there is no list to keep and no number to raise.
cmake_minimum_required(VERSION 3.22)
execute_process(COMMAND ${CC} -MM -MG -Iapi -Isrc -Icomponents api/ucc/api/tutti/component.h
                WORKING_DIRECTORY ${SOURCE} OUTPUT_VARIABLE rule COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "(api|src|components)/[^ \n]+[.]h" headers "${rule}")
list(REMOVE_DUPLICATES headers)
list(SORT headers)

file(GLOB folders ${STAGED}/*)
list(FILTER folders EXCLUDE REGEX "[.]h$")
if(folders)
  file(REMOVE_RECURSE ${folders})
endif()
foreach(header ${headers})
  file(SHA256 ${SOURCE}/${header} sum)
  string(SHA256 hash "${hash}${sum}")
  if(header MATCHES "^(src|components)/(.+)/")
    file(COPY ${SOURCE}/${header} DESTINATION ${STAGED}/${CMAKE_MATCH_2})
  endif()
endforeach()
string(SUBSTRING ${hash} 0 12 hash)
file(CONFIGURE OUTPUT ${STAGED}/component_version.h CONTENT "#define COMPONENT_VERSION \"${VERSION}+${hash}\"\n")
file(TOUCH ${STAGED}.stamp)
