/* The file in which the soak's processes count their own events, with no help from the tracer. */
#pragma once

enum { kLedgerRows = 1 << 20 };

struct LedgerRow {
  int pid;
  int emitted;
  int left; /* It was not killed, so `emitted` is exact. */
};

struct Ledger {
  int count;
  int stopping;
  struct LedgerRow rows[kLedgerRows];
};
