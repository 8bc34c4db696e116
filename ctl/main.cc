// shmtrace: the control tool.

#include "ctl/commands/commands.h"
#include "shm/view/mapping.h"

int main(int argc, char** argv) {
  namespace ctl = shmtrace::ctl;
  shmtrace::shm::guard_mappings();
  return shmtrace::base::run_main("shmtrace", "Trace C and C++ programs through shared memory.", argc, argv,
                                  [&](ctl::Command& tool) {
                                    ctl::refuse_lttng_verb({argv + 1, argv + argc});
                                    tool.advise_with(ctl::advice_for_lttng_word);
                                    ctl::define_record(tool);
                                    ctl::define_print(tool);
                                    ctl::define_report(tool);
                                    ctl::define_export(tool);
                                    ctl::define_top(tool);
                                    ctl::define_list(tool);
                                    ctl::define_enable_and_disable(tool);
                                    ctl::define_session_commands(tool);
                                    ctl::define_save_and_load(tool);
                                    ctl::define_status(tool);
                                    ctl::define_snapshot(tool);
                                    ctl::define_trigger(tool);
                                    ctl::define_inspect(tool);
                                    ctl::define_recover(tool);
                                    ctl::define_clean(tool);
                                    tool.help_subcommand().example("shmtrace help record");
                                    tool.example("shmtrace record -o trace -- ./app && shmtrace print trace");
                                  });
}
