// Parses the arguments of --probe and --usdt.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shm/field.h"

namespace shmtrace::collector {

struct ArgumentSpec {
  std::string name;  ///< Empty for `_`, which skips an argument.
  /// kString for `str`. A USDT argument may have a name and no type, and then takes that of its note.
  std::optional<shm::FieldType> type;
};

struct ProbeSpec {
  std::string given;   ///< As the user typed it.
  std::string target;  ///< For --probe, a function's name. For --usdt, a glob over "PROVIDER:NAME".
  std::optional<std::vector<ArgumentSpec>> arguments;  ///< None if there were no parentheses.
  std::optional<shm::FieldType> result;                ///< Only for --probe.
};

/// Like "ns::open(_, path: str) -> i32". Throws std::invalid_argument, which says what is wrong and where.
ProbeSpec parse_probe(std::string_view text);
/// Like "postgresql:*" or "postgresql:query__start(sql: str)". Throws in the same way.
ProbeSpec parse_usdt(std::string_view text);

}  // namespace shmtrace::collector
