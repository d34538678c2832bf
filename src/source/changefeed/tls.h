/* The webhook's side of TLS. */
#ifndef WALCAP_SOURCE_CHANGEFEED_TLS_H
#define WALCAP_SOURCE_CHANGEFEED_TLS_H

#include <openssl/ssl.h>

#include "config/settings.h"

/* *out is NULL with --disable-tls. The caller frees it, after a failure too. */
WC_MUST_CHECK enum wc_status tls_prepare(const struct changefeed_settings *settings, SSL_CTX **out,
                                         struct wc_error *err);

#endif
