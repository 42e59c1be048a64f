add_library(harness STATIC board.cpp collective.cpp configurations.cpp job.cpp layout.cpp memory.cpp processes.cpp reference.cpp
                           spec.cpp support.cpp)
target_include_directories(harness PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(harness PUBLIC ucc Threads::Threads)

# A sanitizer allocates before it is ready to watch, so this file is built without one.
add_library(harness_faults OBJECT faults.c)
target_include_directories(harness_faults PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_compile_options(harness_faults PRIVATE -fno-sanitize=all)
# With tail calls LeakSanitizer sees who allocates, and so knows the loader's blocks for thread-local variables.
target_compile_options(harness_faults PRIVATE -O2)
target_link_libraries(harness_faults PUBLIC ${CMAKE_DL_LIBS})
