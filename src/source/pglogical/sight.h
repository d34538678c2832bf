/* The source's tables as the catalog shows them at one moment. */
#ifndef WALCAP_SOURCE_PGLOGICAL_SIGHT_H
#define WALCAP_SOURCE_PGLOGICAL_SIGHT_H

#include "engine/schema/lookup.h"
#include "layout.h"
#include "postgres/snapshot.h"
#include "publisher.h"
#include "table_builder.h"

/*
 * Texts that differ between two sights if DDL has come in between, even DDL that was taken back.
 * They are made of the xmin of catalog rows. All are NULL for a table that has had no sight.
 */
struct stamps {
    uint32_t file;
    char *columns;
    char *links;      /* to the tables that it is a partition of */
    char *membership; /* what publishes it; LEVELLED; or empty for a table that is not followed */
    char *types;      /* a word for each label and attribute, which starts with its type's OID */
};

/* The membership of a table that walcap's own publication should have, and cannot. */
#define LEVELLED "levelled"

void stamps_assign(struct stamps *to, const struct stamps *from);
void stamps_release(struct stamps *stamps);

struct sighting {
    struct layout *whole;
    struct layout *layout; /* of its published columns */
    struct table_def *def; /* likewise */
    struct stamps stamps;
    uint32_t row_xid;    /* of the last transaction that changed its row of pg_class */
    bool is_partitioned; /* so it has no rows of its own */
    bool is_view;        /* a materialized one, whose membership is its last refresh */
    bool is_logged;      /* and no view, so a publication can have it */
    bool is_captured;
    bool is_published;
    bool is_listed;        /* by its own name, which keeps it from becoming unlogged */
    bool is_inborn;        /* it has been published ever since it was made */
    bool is_wanted;        /* by walcap's own publication */
    bool has_identity;     /* so the source takes its updates while it is published */
    char *identity_remedy; /* the cheapest statement that gives it one; else NULL */
};

/* Zero it. */
struct sight {
    struct snapshot snapshot;
    struct wc_buf snapshot_text;
    char fingerprint[48];       /* changes with anything below */
    char types_fingerprint[24]; /* changes with any label or attribute */
    struct publication publication;
    struct sighting *tables; /* by OID */
    size_t count;
    struct lookup type_parts; /* each type's words, by its OID */
};

/*
 * Looks at the present, or in an exported snapshot, where it leaves snapshot unset. If the
 * fingerprint has changed, it replaces the tables and builder's catalog, and sets *has_news.
 */
WC_MUST_CHECK enum wc_status sight_take(struct sight *sight, struct publisher *publisher,
                                        struct table_builder *builder, const char *exported,
                                        bool *has_news, struct wc_error *err);
void sight_release(struct sight *sight);

/* NULL if there is no such table. */
const struct sighting *sight_find(const struct sight *sight, uint32_t oid);

/* Much quicker than a new sight. The answer holds for the commits up to *lsn. */
WC_MUST_CHECK enum wc_status sight_has_present_types(const struct sight *sight,
                                                     struct publisher *publisher, bool *has,
                                                     uint64_t *lsn, struct wc_error *err);

/* Whether values print differently since stamps.types was types. A new label changes none. */
bool sight_has_changed_values(const struct sight *sight, const struct sighting *table,
                              const char *types);

#endif
