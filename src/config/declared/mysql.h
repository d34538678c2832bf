/* The settings of the MySQL source. */
#ifndef WALCAP_CONFIG_DECLARED_MYSQL_H
#define WALCAP_CONFIG_DECLARED_MYSQL_H

#include "base/string_list.h"

struct mysql_settings {
    char *default_gtid_set;
    int64_t replica_id; /* 0 when not given */
    bool ignore_cascades;
    char *collation_server;
};

#endif
