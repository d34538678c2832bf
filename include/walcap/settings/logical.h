/* The settings of logical slots and exported files. */
#ifndef WALCAP_SETTINGS_LOGICAL_H
#define WALCAP_SETTINGS_LOGICAL_H

#include "walcap/string_list.h"

struct logical_settings {
    char unused;
};

#endif
