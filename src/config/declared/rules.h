/* The settings that choose columns and rows, and rename tables. model/rules/ reads them. */
#ifndef WALCAP_CONFIG_DECLARED_RULES_H
#define WALCAP_CONFIG_DECLARED_RULES_H

#include "base/string_list.h"

struct rule_settings {
    struct string_list exclude_columns;
    struct string_list masks;
    struct string_list wheres;
    struct string_list renames;
    char *key;
    char *key_file;
};

#endif
