/* Names in UTF-8 whose case does not count, such as those of MySQL's columns. */
#ifndef WALCAP_BASE_CASELESS_H
#define WALCAP_BASE_CASELESS_H

#include <stdbool.h>
#include <stdint.h>

bool caseless_equal(const char *a, const char *b);

/* The same for names that are equal. It is part of stored names, so it must not change. */
uint32_t caseless_digest(const char *name);

#endif
