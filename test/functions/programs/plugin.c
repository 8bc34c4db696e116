// Two builds with different values of the macro `colour` have their functions at the same addresses.
#include "traced.h"

TRACED static void colour(void (*callback)(void)) { callback(); }
TRACED void enter(void (*callback)(void)) { colour(callback); }
