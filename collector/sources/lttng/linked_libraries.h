// Finds the LTTng-UST libraries that a program would load, or that a process has.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::collector {

/// Whether the file is named like one of LTTng-UST's tracing libraries, of any version.
bool is_lttng_library(std::string_view path);

/// Asks the loader, which runs none of the program's code. `environment` has the variables that it is to see.
/// A library that it cannot find has its bare name.
std::vector<std::string> lttng_libraries_of_program(const std::string& program,
                                                    std::vector<std::string> environment);

std::vector<std::string> lttng_libraries_of_process(int32_t pid);

}  // namespace shmtrace::collector
