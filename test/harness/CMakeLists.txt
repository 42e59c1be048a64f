add_library(harness STATIC board.cpp collective.cpp configurations.cpp job.cpp layout.cpp memory.cpp reference.cpp
                           spec.cpp support.cpp)
target_include_directories(harness PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(harness PUBLIC ucc Threads::Threads)
