// What shop.c and stock.c share.
#pragma once

#include <stdlib.h>

__attribute__((always_inline, no_instrument_function)) static inline void* order(size_t size) {
  return malloc(size);
}

int count_stock(int count);
