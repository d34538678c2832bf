/*
 * Takes a table from one shape to another in stages. Only the two ends are known, and between them
 * names may have passed from one thing to another. So whatever is in the way first gets a temporary
 * name, and no stage both frees a name and takes it. Each can then be repeated, after a kill or for
 * another table of the same parent or type, provided that all tables finish it before the next.
 */
#ifndef WALCAP_ENGINE_COPY_STAGES_H
#define WALCAP_ENGINE_COPY_STAGES_H

#include "names.h"

enum stage {
    STAGE_FREE_NAMES, /* of tables, parents, types, labels and attributes */
    STAGE_TAKE_NAMES,
    STAGE_DETACH, /* before the columns, which change on the parent */
    STAGE_FREE_COLUMNS,
    STAGE_ALTER,
    STAGE_ATTACH,
    STAGES,
};

/* The shapes that all the tables are to have. Zero it, and set the map's db. */
struct goals {
    struct name_map places; /* for a name its owner's OID, and for an OID a number in objects */
    struct wc_buf objects;
};

/* Borrows def. */
void goals_add(struct goals *goals, const struct table_def *def);
void goals_release(struct goals *goals);

/* The shape after that stage of a table that has def before it. The caller frees it. */
struct table_def *stage_result(enum stage stage, const struct table_def *def,
                               const struct table_def *goal, struct goals *goals);

#endif
