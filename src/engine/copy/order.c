#include "order.h"

#include <stdlib.h>

/* A reference to a partitioned table is one to each of its partitions. */
static const char edges_sql[] =
    "WITH RECURSIVE edge (child, parent) AS ("
    " SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'"
    " UNION SELECT child, inhrelid FROM edge JOIN pg_inherits ON inhparent = parent)"
    " SELECT child::int8, parent::int8 FROM edge";

struct edge {
    struct rank *child;
    struct rank *parent;
};

struct graph {
    struct rank *const *ranks;
    size_t count;
    bool are_tied;
    struct wc_buf edges;
};

static struct rank *
find_rank(const struct graph *graph, const struct wf_datum *oid)
{
    uint32_t wanted = (uint32_t)strtoull(field_text(oid), NULL, 10);
    for (size_t i = 0; i < graph->count; i++)
        if (graph->ranks[i]->oid == wanted)
            return graph->ranks[i];
    return NULL;
}

static enum wc_status
take_edge(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct graph *graph = context;
    struct edge edge = {find_rank(graph, &row[0]), find_rank(graph, &row[1])};
    (void)err;
    graph->are_tied |= edge.child && edge.parent;
    if (edge.child && edge.child == edge.parent)
        edge.child->refers_to_itself = true;
    else if (edge.child && edge.parent)
        wc_buf_put(&graph->edges, &edge, sizeof edge);
    return WC_OK;
}

enum wc_status
order_tables(struct db *db, struct rank *const *ranks, size_t count, bool *are_tied,
             struct wc_error *err)
{
    struct graph graph = {ranks, .count = count};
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
            unsigned least = above >= count - 1 ? CYCLE_LEVEL : above + 1;
            rose |= edges[i].child->level < least;
            edges[i].child->level = WC_MAX(edges[i].child->level, least);
        }
    }
    *are_tied = graph.are_tied;
    wc_buf_free(&graph.edges);
    return status;
}
