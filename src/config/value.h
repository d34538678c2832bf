/* Turns what a user wrote into a field of struct settings. */
#ifndef WALCAP_CONFIG_VALUE_H
#define WALCAP_CONFIG_VALUE_H

#include "table.h"

/*
 * Stores text, unless the setting has a value of a stronger origin; a list grows while the origin
 * stays the same. With settings NULL, only checks it. The caller says where a bad value was.
 */
WC_MUST_CHECK enum wc_status setting_assign(struct settings *settings,
                                            const struct setting *setting, const char *text,
                                            enum origin origin, struct wc_error *err);

/* The same for a variable or a line of the file, where commas separate items, unless after \. */
WC_MUST_CHECK enum wc_status setting_assign_items(struct settings *settings,
                                                  const struct setting *setting, const char *text,
                                                  enum origin origin, struct wc_error *err);

/* Gives a setting its default again, unless it has a value of a stronger origin. */
void setting_reset(struct settings *settings, const struct setting *setting, enum origin origin);

/* Adds a word --NAME=VALUE for each value of a switch or a text that was given. */
void setting_put_flags(const struct settings *settings, const struct setting *setting,
                       struct string_list *out);

/* Frees a text or a list. */
void setting_clear(struct settings *settings, const struct setting *setting);

/* A whole number that is not negative. */
WC_MUST_CHECK bool number_parse(const char *text, int64_t *out);

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

/* Cuts off a pair of quotes that encloses all of text, in place. */
char *text_unquote(char *text);

#endif
