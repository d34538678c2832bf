/* Moves the target's sequences on, so that its own next values are new. See sequence_options. */
#ifndef WALCAP_SQL_DDL_SEQUENCES_H
#define WALCAP_SQL_DDL_SEQUENCES_H

#include "plan.h"

/* Lists the sequences of a PostgreSQL database, in these columns. */
extern const char SEQUENCES_SQL[];

enum {
    SEQUENCE_SCHEMA,
    SEQUENCE_NAME,
    OWNER_SCHEMA,
    OWNER_NAME,
    OWNER_COLUMN,
    SEQUENCE_OID,
    IS_READABLE,
    IS_INTEGER
};

struct sequence_setter {
    struct plan plan;
    const struct sequence_options *options;
    struct answer sources;
    size_t moved;
};

/* The furthest value that has been handed out, going up or down. */
struct reach {
    bool descends;
    bool is_known;
    int64_t value;
    const char *next; /* if it is not the usual step away; else NULL */
};

/* Each returns whether the reach has grown. An empty text is no value. */
bool reach_extend(struct reach *reach, const char *text);
bool reach_extend_to_source(struct sequence_setter *setter, const char *const *source,
                            struct reach *reach);

/* These take a row of SEQUENCES_SQL. */
bool sequence_is_selected(struct plan *plan, const char *const *sequence);
const char *sequence_last_value_sql(struct plan *plan, const char *const *sequence, bool descends);

/* Whether the source's sequence gives the values of that column of the target. */
bool sequence_feeds(const struct plan *plan, const char *const *source, const char *schema,
                    const char *table, const char *column);

/* Whether the options ask for the target's copy of this one of the source's, which may be NULL. */
bool sequence_is_wanted(const struct sequence_setter *setter, const char *const *source);

/* Counts a sequence that was moved to reach, which is else NULL, or reports the plan's failure. */
void sequence_report(struct sequence_setter *setter, const char *name, const struct reach *reach);

/* A row of list_sequences, for an engine whose tables each keep a counter past their own rows. */
enum { COUNTER_TABLE, COUNTER_COLUMN, COUNTER_LAST, COUNTER_WIDTH };

/* Calls move if the source has handed out later values than the counter. */
void counter_set(struct sequence_setter *setter, const char *const *row,
                 void (*move)(struct plan *plan, const char *table, int64_t last));

#endif
