/* A library with a constructor, for control_flow.cc to load. */
static volatile int step;

__attribute__((constructor, noinline)) void t_construct(void) { step = 1; }

int t_plugin(int n) { return n + step; }
