/* The settings of changefeeds. */
#ifndef WALCAP_SETTINGS_CHANGEFEED_H
#define WALCAP_SETTINGS_CHANGEFEED_H

#include "walcap/string_list.h"

struct changefeed_settings {
    char unused;
};

#endif
