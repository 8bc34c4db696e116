#include <lttng/tracef.h>

int main(void) {
  lttng_ust_tracef("consumer:%s", "ran");
  return 0;
}
