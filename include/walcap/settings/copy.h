/* The settings of the copy, fetch and verify. */
#ifndef WALCAP_SETTINGS_COPY_H
#define WALCAP_SETTINGS_COPY_H

#include "walcap/string_list.h"

struct copy_settings {
    char unused;
};

#endif
