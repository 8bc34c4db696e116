/* A plugin with markers. */
#include <shmtrace/shmtrace.h>

void plugin_call(int n) { SHMTRACE_EVENT("plugin:call", n); }
