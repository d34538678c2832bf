/* Warns, at start-up, of the tables that will not be captured as the user may expect. */
#ifndef WALCAP_SOURCE_WAL_SURVEY_H
#define WALCAP_SOURCE_WAL_SURVEY_H

#include "link.h"

/* By the source's present catalog. */
WC_MUST_CHECK enum wc_status survey_link(struct link *link, struct wc_error *err);

/* By a stored one. */
WC_MUST_CHECK enum wc_status survey_saved(const struct saved *saved,
                                          const struct settings *settings, struct wc_error *err);

#endif
