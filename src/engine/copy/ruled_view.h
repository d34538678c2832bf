/* The source's present rows under the rules, for the copy, resync and verify. */
#ifndef WALCAP_ENGINE_COPY_RULED_VIEW_H
#define WALCAP_ENGINE_COPY_RULED_VIEW_H

#include "copy.h"
#include "model/rules/ruling.h"
#include "sql/ruled_scan.h"

/*
 * Replaces *view by one whose definitions and rows are under the rules, and which closes it. Tables
 * keep the source's names. The caller closes *view after a failure too.
 */
WC_MUST_CHECK enum wc_status rules_wrap_view(const struct settings *settings,
                                             struct copy_view **view, struct wc_error *err);

#endif
