// Builds programs as a user would: with the real compilers, against the installed tree, through pkg-config.
#pragma once

#include <string>

#include "test/support/support.h"

namespace shmtrace::test {

inline bool is_cxx(const std::string& compiler) { return split_words(compiler)[0].ends_with("++"); }

inline const Args kCompilers = {"gcc", "clang", "g++", "clang++"};

class ToolchainTest : public TracingTest {
 protected:
  static std::string source(const std::string& name) { return runfile("test/markers/programs/" + name); }

  static Args pkg_config(const std::string& options) {
    const ProcessOptions environment{.env = {"PKG_CONFIG_PATH=" + installed("lib/pkgconfig")}};
    return split_words(run_ok(split_words("pkg-config shmtrace " + options), environment).out);
  }
  static Args shared_runtime() { return pkg_config("--libs"); }
  static Args static_runtime() {
    return concat(concat({"-Wl,-Bstatic"}, pkg_config("--static --libs")), {"-Wl,-Bdynamic"});
  }

  /// `compiler` is a command with its options. It decides the language, whatever the file is called.
  static Args command(const std::string& compiler, const std::string& file) {
    Args line = split_words(compiler);
    const Args language = split_words(is_cxx(compiler) ? "-xc++ -std=c++17" : "-xc -std=c11");
    line.insert(line.begin() + 1, language.begin(), language.end());
    // A newer clang objects to the -xnone if no file follows.
    if (compiler.starts_with("clang")) line.push_back("-Wno-unused-command-line-argument");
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
};

}  // namespace shmtrace::test
