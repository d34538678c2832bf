/* Puts referenced tables before those that refer to them. */
#include <stdlib.h>

#include "pass.h"

/* A reference to a partitioned table is one to each of its partitions. */
static const char edges_sql[] =
    "WITH RECURSIVE edge (child, parent) AS ("
    " SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'"
    " UNION SELECT child, inhrelid FROM edge JOIN pg_inherits ON inhparent = parent)"
    " SELECT child::int8, parent::int8 FROM edge";

struct edge {
    struct work *child;
    struct work *parent;
};

struct graph {
    struct pass *pass;
    struct wc_buf edges;
};

static struct work *
find_work(const struct pass *pass, const struct wf_datum *oid)
{
    uint32_t wanted = (uint32_t)strtoull((const char *)oid->bytes.ptr, NULL, 10);
    for (size_t i = 0; i < pass->count; i++)
        if (binding_target(pass->works[i].binding)->oid == wanted)
            return &pass->works[i];
    return NULL;
}

static enum wc_status
take_edge(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct graph *graph = context;
    struct edge edge = {find_work(graph->pass, &row[0]), find_work(graph->pass, &row[1])};
    (void)err;
    if (edge.child && edge.child == edge.parent)
        edge.child->needs_whole = true;
    else if (edge.child && edge.parent)
        wc_buf_put(&graph->edges, &edge, sizeof edge);
    return WC_OK;
}

enum wc_status
pass_order(struct pass *pass, struct db *db, struct wc_error *err)
{
    struct graph graph = {.pass = pass};
    enum wc_status status = db_query(db, edges_sql, NULL, take_edge, &graph, err);
    const struct edge *edges = (const void *)graph.edges.ptr;
    /*
     * The level of a table in a cycle of references, or dependent on one, rises without end. No
     * other level reaches the number of tables.
     */
    for (bool rose = true; rose;) {
        rose = false;
        for (size_t i = 0; i < graph.edges.len / sizeof *edges; i++) {
            unsigned above = edges[i].parent->level;
            unsigned least = above >= pass->count - 1 ? CYCLE_LEVEL : above + 1;
            rose |= edges[i].child->level < least;
            edges[i].child->level = WC_MAX(edges[i].child->level, least);
        }
    }
    wc_buf_free(&graph.edges);
    return status;
}
