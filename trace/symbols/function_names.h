// Turns a symbol into the name that the function has in its source, and takes such names apart.
#pragma once

#include <string>
#include <string_view>

namespace shmtrace::trace {

/// Demangles a C++ or Rust symbol, and drops what the compiler adds to the name of a function that it has
/// cloned, split or made global: "_Z4stepi.constprop.0" gives "step(int)", and "step.llvm.812" gives "step".
std::string source_name(std::string_view symbol);

/// A source name without its parameters and, for a template, its return type: "ns::f<int>".
std::string_view bare_name(std::string_view name);

/// Compares globs with the short forms of one source name.
class ShortNames {
 public:
  explicit ShortNames(std::string_view name);
  /// True if `glob` matches the bare name without its ABI tags, with or without its template arguments.
  bool match(std::string_view glob) const;

 private:
  std::string bare_;
  size_t stem_size_;  // Of the part of `bare_` before the function's own template arguments.
};

}  // namespace shmtrace::trace
