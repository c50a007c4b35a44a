add_subdirectory(offline)
