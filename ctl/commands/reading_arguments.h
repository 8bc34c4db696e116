// What the commands that read traces share.
#pragma once

#include "ctl/commands/common.h"
#include "trace/query/selection.h"

namespace shmtrace::ctl {

struct ReadingArguments : CommonArguments {
  static constexpr const char* kUserHelp = "No effect here: a trace reads the same, whoever recorded it.";

  trace::Selection selection;
};

}  // namespace shmtrace::ctl
