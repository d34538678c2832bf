/* Which foreign keys a delete or an update of a table's rows can set off. */
#ifndef WALCAP_SOURCE_MYSQL_CASCADE_PLAN_H
#define WALCAP_SOURCE_MYSQL_CASCADE_PLAN_H

#include "key_history.h"

struct cascade_plan {
    struct foreign_keys keys;   /* those of captured tables, with their collations */
    struct string_list columns; /* of the table, that keys refer to */
    bool returns;               /* to the table itself */
    bool is_unsure;             /* a key that is not known may refer to any column */
    char *obstacle;             /* why not all of it can be delivered, and the remedy; or NULL */
};

/* Whether the server logs no cascades. */
bool cascades_are_omitted(const struct upstream *upstream);

/* can_say is the format's says_cascades. Where the server logs them, it sets only returns. Release
 * out even after a failure. */
WC_MUST_CHECK enum wc_status cascade_plan_make(struct upstream *upstream,
                                               const struct foreign_keys *keys, const char *table,
                                               bool deletes, bool can_say, struct cascade_plan *out,
                                               struct wc_error *err);
void cascade_plan_release(struct cascade_plan *plan);

/* Reports each of the present keys whose work cannot be delivered. */
WC_MUST_CHECK enum wc_status cascade_plans_check(struct upstream *upstream, struct checklist *list,
                                                 struct wc_error *err);

#endif
