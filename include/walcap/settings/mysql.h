/* The settings of the MySQL source. */
#ifndef WALCAP_SETTINGS_MYSQL_H
#define WALCAP_SETTINGS_MYSQL_H

#include "walcap/string_list.h"

struct mysql_settings {
    char unused;
};

#endif
