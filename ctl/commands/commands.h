// The subcommands. Each function adds its own to the tool.
#pragma once

#include <span>

#include "base/command_line.h"

namespace shmtrace::ctl {

using base::Command;

void define_clean(Command& tool);
void define_enable_and_disable(Command& tool);
void define_export(Command& tool);
void define_inspect(Command& tool);
void define_list(Command& tool);
void define_print(Command& tool);
void define_record(Command& tool);
void define_recover(Command& tool);
void define_report(Command& tool);
/// save, load and unload.
void define_save_and_load(Command& tool);
/// create, start, stop, flush, rotate and destroy.
void define_session_commands(Command& tool);
void define_snapshot(Command& tool);
void define_status(Command& tool);
void define_top(Command& tool);
void define_trigger(Command& tool);

/// Throws std::invalid_argument, with our equivalent, if the arguments start with a verb that only `lttng`
/// has.
void refuse_lttng_verb(std::span<char* const> arguments);
/// A Command::Adviser for the options that users of `lttng` type by habit.
std::string_view advice_for_lttng_word(std::string_view command, std::string_view word);

}  // namespace shmtrace::ctl
