# The library's targets, and the functions that the folders use to add to them.
include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed layout, so modules are found the same way in both.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
file(RELATIVE_PATH TUTTI_BIN_TO_LIB ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# Both trees may be moved. Dependencies outside the system's folders are found where they were at link time.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/${TUTTI_BIN_TO_LIB})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Puts that path ahead of LD_LIBRARY_PATH, which mpirun points at its own libucc.so.1 on other hosts.
add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--disable-new-dtags>)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wshadow;-Wstrict-prototypes>")
if(TUTTI_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
if(TUTTI_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${TUTTI_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${TUTTI_SANITIZE})
endif()
if(TUTTI_SANITIZE MATCHES thread)
  # GCC warns that the sanitizer cannot model a fence, which at worst gives a false report.
  add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-tsan>)
endif()

# Lets a target include the internal headers.
add_library(tutti_internal INTERFACE)
target_include_directories(tutti_internal INTERFACE ${PROJECT_SOURCE_DIR}/api ${PROJECT_BINARY_DIR}/api
                           ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/components ${PROJECT_SOURCE_DIR})
target_compile_definitions(tutti_internal INTERFACE _GNU_SOURCE TUTTI_BIN_TO_LIB="${TUTTI_BIN_TO_LIB}")

add_library(tutti_objects OBJECT)
target_link_libraries(tutti_objects PUBLIC tutti_internal Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_options(tutti_objects PRIVATE -fvisibility=hidden -fno-semantic-interposition -fno-plt)
# -O3 triples the build time, and only makes the short paths longer.
target_compile_options(tutti_objects PRIVATE $<$<CONFIG:Release>:-O2>)

add_library(ucc SHARED)
add_library(ucc::ucc ALIAS ucc)
target_link_libraries(ucc PRIVATE tutti_objects)
target_include_directories(ucc INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api>
                           $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/api> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Its own calls stay within it, even beside another library of the same names.
target_link_options(ucc PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/libucc.map LINKER:-Bsymbolic-functions)
set_target_properties(ucc PROPERTIES VERSION 1.0.0 SOVERSION 1 INSTALL_RPATH ""
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/libucc.map)

# The same objects with their internals reachable, for unit tests and ucc_info.
add_library(tutti_static STATIC)
target_link_libraries(tutti_static PUBLIC tutti_objects)
set_target_properties(tutti_static PROPERTIES LINKER_LANGUAGE C)

# tutti_add_module(NAME SOURCES file... [LIBRARIES library...]) builds tutti/libtutti_NAME.so: see util/module.h.
function(tutti_add_module name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(tutti_${name} MODULE ${arg_SOURCES})
  target_link_libraries(tutti_${name} PRIVATE tutti_internal ${arg_LIBRARIES})
  set_target_properties(tutti_${name} PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH ""
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tutti)
  add_dependencies(ucc tutti_${name})
  add_dependencies(tutti_static tutti_${name})
  install(TARGETS tutti_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tutti)
endfunction()

# Adds every folder below the current one that has a CMakeLists.txt.
function(tutti_add_subfolders)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CMakeLists.txt)
  list(REMOVE_ITEM lists CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    get_filename_component(parent ${folder} DIRECTORY)
    # What lies in a folder with a list of its own is that list's business.
    if(NOT ${parent}/CMakeLists.txt IN_LIST lists)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
