// The part of `shmtrace list` that shows what --patch and --usdt could trace.
#pragma once

#include <string>

#include "ctl/commands/common.h"

namespace shmtrace::ctl {

struct ListArguments : CommonArguments {
  bool functions = false;
  bool usdt = false;
  std::string file;

  void define_code_options(Command& command);
  bool wants_code() const { return functions || usdt || !file.empty(); }
};

int list_code(const ListArguments& arguments);

}  // namespace shmtrace::ctl
