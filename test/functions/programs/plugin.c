// Two builds with different values of NAME have their functions at the same addresses.
#include "traced.h"

TRACED static void NAME(void (*callback)(void)) { callback(); }
TRACED void enter(void (*callback)(void)) { NAME(callback); }
