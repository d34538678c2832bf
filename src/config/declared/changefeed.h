/* The settings of changefeeds. */
#ifndef WALCAP_CONFIG_DECLARED_CHANGEFEED_H
#define WALCAP_CONFIG_DECLARED_CHANGEFEED_H

#include "base/string_list.h"

struct changefeed_settings {
    char *staging_schema; /* [DATABASE.]SCHEMA */
    int64_t staging_max_pool_size;
    int64_t staging_idle_time_ms;
    int64_t staging_max_lifetime_ms;

    bool immediate;
    int64_t scan_size;
    int64_t max_message_size;
    struct string_list sharded_tables;
    char *min_timestamp;
    char *max_timestamp;

    char *tls_ca_certificate;
    char *tls_certificate;
    char *tls_private_key;
    bool insecure_skip_verify;

    char *storage_url;
    char *partition_format;
    int64_t fetch_delay_ms;

    char *bind_addr;
    bool tls_self_signed;
    bool disable_tls;
    bool disable_authentication;
    int64_t key_refresh_ms;

    char *key;
    struct string_list allow;
    int64_t expires_in_ms; /* 0 for never */
    char *out;
    bool claim;
};

#endif
