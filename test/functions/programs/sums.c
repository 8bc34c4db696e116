#include "traced.h"

TRACED static void add(void) { KEEP(0); }
TRACED void sum(void (*callback)(void)) {
  add();
  callback();
}
