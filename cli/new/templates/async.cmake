
find_package(Threads REQUIRED)
target_link_libraries(plugin PRIVATE Threads::Threads)
