// The whole test harness. A helper that cannot go on throws, which fails the test with its message.
#pragma once

#include "test/support/files.h"
#include "test/support/fixture.h"
#include "test/support/process.h"
#include "test/support/text.h"
#include "test/support/trace.h"
#include "test/support/value.h"
#include "test/support/wait.h"
