// The library that tour.c loads. It emits one event as it starts.
#include <shmtrace/shmtrace.h>

__attribute__((constructor)) static void start(void) { SHMTRACE_EVENT("tour:plugin"); }
