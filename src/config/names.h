/* Names as people type them: in any case, with or without dashes and underscores. */
#ifndef WALCAP_CONFIG_NAMES_H
#define WALCAP_CONFIG_NAMES_H

#include "table.h"

bool names_match(const char *typed, const char *name);

/* The edit distance: how many typing mistakes turn name into typed. */
int names_distance(const char *typed, const char *name);

/* By name or alias. NULL when there is none. */
const struct setting *setting_find(const char *typed);

/* The setting whose name is nearest, among those of command, or among all if that is NULL. */
const struct setting *setting_nearest(const char *typed, const struct command *command);

/* What a message may repeat of something typed: nothing, if it may be part of a DSN's password. */
const char *without_secret(const char *typed);

#endif
