#include "waiting.h"

#include <stdlib.h>

/* The query gives a row of NULL if the setting matches walcap, even when no transaction is open. */
static const char unfinished_sql[] =
    "SELECT code FROM (SELECT backend_xid::text::int8 * 2 FROM pg_stat_activity"
    "  UNION SELECT transaction::text::int8 * 2 + 1 FROM pg_prepared_xacts UNION SELECT NULL)"
    " AS unfinished (code), lower(current_setting('synchronous_standby_names')) names"
    " WHERE (SELECT names <> '' AND (strpos(names, '*') > 0"
    "  OR strpos(names, lower(current_setting('application_name'))) > 0)) ORDER BY code";

enum wc_status
waiting_fetch(struct pg *source, struct waiting *out, struct wc_error *err)
{
    PGresult *rows = NULL;
    char names[2];
    *out = (struct waiting){0};
    WC_TRY(
        pg_query_value(source, "SHOW synchronous_standby_names", NULL, names, sizeof names, err));
    if (names[0] == 0)
        return WC_OK;
    WC_TRY(pg_query(source, unfinished_sql, NULL, &rows, err));
    out->possible = PQntuples(rows) > 0;
    for (int row = 0; row < PQntuples(rows); row++)
        if (!PQgetisnull(rows, row, 0))
            field_put_u64(&out->xids, (uint64_t)pg_get_int(rows, row, 0));
    PQclear(rows);
    return WC_OK;
}

static int
compare_codes(const void *left, const void *right)
{
    uint64_t a = wc_load_u64(left);
    uint64_t b = wc_load_u64(right);
    return (a > b) - (a < b);
}

void
waiting_filter(const struct waiting *waiting, struct wc_buf *endings)
{
    struct ending *all = (void *)endings->ptr;
    size_t kept = 0;
    for (size_t i = 0; waiting->xids.len > 0 && i < endings->len / sizeof *all; i++) {
        uint64_t code = (uint64_t)all[i].xid * 2 + all[i].was_prepared;
        if (bsearch(&code, waiting->xids.ptr, waiting->xids.len / sizeof code, sizeof code,
                    compare_codes))
            all[kept++] = all[i];
    }
    endings->len = kept * sizeof *all;
}

enum wc_status
waiting_hold_back(struct pg *source, struct wc_buf *endings, uint64_t *restart,
                  struct wc_error *err)
{
    struct waiting waiting;
    if (endings->len == 0)
        return WC_OK;
    enum wc_status status = waiting_fetch(source, &waiting, err);
    if (status == WC_OK)
        waiting_filter(&waiting, endings);
    if (endings->len > 0)
        *restart = WC_MIN(*restart, ((const struct ending *)endings->ptr)->lsn);
    wc_buf_free(&waiting.xids);
    return status;
}
