/* The moment at which a copy read a PostgreSQL source, in terms of the commits in its WAL. */
#ifndef WALCAP_POSTGRES_SNAPSHOT_H
#define WALCAP_POSTGRES_SNAPSHOT_H

#include "walfmt/buf.h"

/* Which transactions a PostgreSQL snapshot sees. */
struct visibility {
    uint32_t xmin;
    uint32_t xmax;
    struct wc_buf running; /* u32 xids */
};

/* Reads txid_current_snapshot's text. out must be zeroed or parsed before. */
void visibility_parse(const char *text, struct visibility *out);

/* xid is that of a top-level transaction that committed. */
bool visibility_sees(const struct visibility *visibility, uint32_t xid);

/* As text it is "TIMELINE BEFORE AFTER", then the visibility unless the positions suffice. */
struct snapshot {
    uint32_t timeline; /* 0 if unknown */
    uint64_t before;   /* where the WAL ended just before it was taken, */
    uint64_t after;    /* and just after: it sees no commit that ends later */
    bool has_visibility;
    struct visibility visibility;
};

/* False for an empty text. out must be released either way. */
bool snapshot_parse(const char *text, struct snapshot *out);
void snapshot_release(struct snapshot *snapshot);

bool snapshot_sees(const struct snapshot *snapshot, uint32_t xid, uint64_t commit_end);

/* Takes two snapshots as text. True if it is certain that no transaction ended between them. */
bool snapshots_see_alike(const char *a, const char *b);

#endif
