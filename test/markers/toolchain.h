// Builds programs as a user would: with the real compilers, against the installed tree, through pkg-config.
#pragma once

#include <string>

#include "test/support/support.h"

namespace shmtrace::test {

/// Splits a command line at spaces.
inline Args words(const std::string& line) {
  Args result;
  for (size_t begin = 0; (begin = line.find_first_not_of(" \n", begin)) != std::string::npos;) {
    const size_t end = line.find_first_of(" \n", begin);
    result.push_back(line.substr(begin, end - begin));
    begin = end;
  }
  return result;
}

inline bool is_cxx(const std::string& compiler) { return words(compiler)[0].ends_with("++"); }

inline const Args kCompilers = {"gcc", "clang", "g++", "clang++"};

class ToolchainTest : public TracingTest {
 protected:
  static std::string source(const std::string& name) { return runfile("test/markers/programs/" + name); }

  static Args pkg_config(const std::string& options) {
    const ProcessOptions environment{.env = {"PKG_CONFIG_PATH=" + installed("lib/pkgconfig")}};
    return words(run_ok(words("pkg-config shmtrace " + options), environment).out);
  }
  static Args shared_runtime() { return pkg_config("--libs"); }
  static Args static_runtime() {
    return concat(concat({"-Wl,-Bstatic"}, pkg_config("--static --libs")), {"-Wl,-Bdynamic"});
  }

  /// `compiler` is a command with its options. It decides the language, whatever the file is called.
  static Args command(const std::string& compiler, const std::string& file) {
    Args line = words(compiler);
    const Args language = words(is_cxx(compiler) ? "-xc++ -std=c++17" : "-xc -std=c11");
    line.insert(line.begin() + 1, language.begin(), language.end());
    return concat(concat(line, pkg_config("--cflags")), {file, "-xnone"});
  }

  /// Throws on any warning, those that the header normally hides included. Returns the output's path.
  std::string build(const std::string& compiler, const std::string& file, const Args& more,
                    const std::string& output = "program") const {
    const std::string strict = std::string(" -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror") +
                               (is_cxx(compiler) ? " -Wold-style-cast" : "") + " -DSHMTRACE_I_SHOW_WARNINGS";
    run_ok(concat(concat(command(compiler + strict, file), more), {"-o", scratch(output)}));
    return scratch(output);
  }

  /// Runs a program under `shmtrace record`, into a new directory. Throws unless the status is 0.
  Recording record_built(const Args& program, const Args& options = {}) {
    const std::string directory = scratch("trace-" + std::to_string(++traces_));
    const Args line = concat(concat({"record", "-o", directory}, options), concat({"--"}, program));
    return {shmtrace_ok(line), directory};
  }

 private:
  int traces_ = 0;
};

}  // namespace shmtrace::test
