/* Tests of text that ends with a NUL. */
#ifndef WALCAP_BASE_TEXT_H
#define WALCAP_BASE_TEXT_H

#include <stdbool.h>
#include <string.h>

/* False for a NULL text. */
static inline bool
has_prefix(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif
