/* The command line says whether this creates the probes, defines the tracepoints, or both. */
#include "step.h"
