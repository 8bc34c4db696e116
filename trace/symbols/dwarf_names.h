// Reads the names of functions, and other attributes of their declarations, from debug information.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <string>

namespace shmtrace::trace {

/// Like dwarf_attr_integrate(): the attribute may be in a declaration that `die` refers to. Returns `result`,
/// or null if there is no such attribute.
Dwarf_Attribute* inherited_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute& result);

/// Must not outlive the debug information that it is asked about.
class DwarfNames {
 public:
  /// The mangled name of a function or an inlined call, or else a name like "db::Page::grow": gcc stores no
  /// mangled name for a function with internal linkage. Empty if it has neither.
  std::string of_function(Dwarf_Die function);

 private:
  std::map<const void*, std::string> qualified_;  // By the address of the declaration in memory.
};

}  // namespace shmtrace::trace
