#include "levelling.h"

#include <stdlib.h>

#include "base/position.h"
#include "model/own_tables.h"

#define CHANNEL "walcap_level"
#define ANSWER_KEY "V"

enum wc_status
levelling_request(struct pg *state, int64_t node, uint64_t lsn, struct wc_error *err)
{
    return pg_query(state, "SELECT pg_notify('" CHANNEL "', $1 || ' ' || $2)",
                    PG_PARAMS(number_text(node).text, lsn_name(lsn).text), NULL, err);
}

enum wc_status
levelling_listen(struct pg *state, struct wc_error *err)
{
    return pg_query(state, "LISTEN " CHANNEL, NULL, NULL, err);
}

void
levelling_take_request(const PGnotify *notice, int64_t node, uint64_t *lsn)
{
    char *rest;
    uint64_t wanted;
    if (strcmp(notice->relname, CHANNEL) == 0 && strtoll(notice->extra, &rest, 10) == node &&
        *rest && lsn_parse(rest + 1, &wanted))
        *lsn = WC_MAX(*lsn, wanted);
}

enum wc_status
levelling_answer(struct pg *state, int64_t node, uint64_t lsn, const char *failure,
                 struct wc_error *err)
{
    return pg_query(
        state,
        "INSERT INTO public." CATALOG_TABLE " SELECT $1::bigint, '" ANSWER_KEY
        "', convert_to($2 || ' ' || $3, 'UTF8')"
        " ON CONFLICT (nodeid, catalog_key) DO UPDATE SET catalog_value = excluded.catalog_value",
        PG_PARAMS(number_text(node).text, lsn_name(lsn).text, failure), NULL, err);
}

enum wc_status
levelling_read_answer(struct pg *state, int64_t node, uint64_t lsn, struct wc_error *err)
{
    PGresult *row = NULL;
    WC_TRY(pg_query(state,
                    "SELECT split_part(answer, ' ', 1), substr(answer, strpos(answer, ' ') + 1) "
                    "FROM public." CATALOG_TABLE ", convert_from(catalog_value, 'UTF8') AS answer "
                    "WHERE nodeid = $1 AND catalog_key = '" ANSWER_KEY "'",
                    PG_PARAMS(number_text(node).text), &row, err));
    enum wc_status status = PQntuples(row) == 0 || pg_get_lsn(row, 0, 0) < lsn ? WC_AGAIN
                            : *PQgetvalue(row, 0, 1)
                                ? wc_fail(err, WC_FAILED, "%s", PQgetvalue(row, 0, 1))
                                : WC_OK;
    PQclear(row);
    return status;
}
