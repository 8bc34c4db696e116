#include "traced.h"

TRACED void peek(void) { KEEP(0); }
TRACED void lex(void) { peek(); }
