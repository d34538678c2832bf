/* The digest of a key, a name or the like. Targets store it, so it must never change. */
#ifndef WALCAP_BASE_DIGEST_H
#define WALCAP_BASE_DIGEST_H

#include "walfmt/buf.h"

/* 63 bits. That of no bytes is 0. */
uint64_t digest_of(struct wc_bytes bytes);

#endif
