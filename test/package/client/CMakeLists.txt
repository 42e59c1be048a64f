# A user's project. package_test.py copies it out of the checkout, with an example as its main.c.
cmake_minimum_required(VERSION 3.22)
project(client C)

if(TUTTI_URL)
  include(FetchContent)
  FetchContent_Declare(tutti GIT_REPOSITORY ${TUTTI_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tutti)
else()
  find_package(${PACKAGE} 1.8 REQUIRED)
  find_file(header ucc/api/ucc.h PATHS ${UCC_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
  find_library(library ucc PATHS ${UCC_LIBRARIES} NO_DEFAULT_PATH REQUIRED)
endif()

add_executable(client main.c)
target_link_libraries(client PRIVATE ucc::ucc)
