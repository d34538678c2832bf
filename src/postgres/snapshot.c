#include "snapshot.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/entries.h"
#include "base/position.h"
#include "walfmt/xact.h"

void
visibility_parse(const char *text, struct visibility *out)
{
    char *at;
    out->xmin = (uint32_t)strtoull(text, &at, 10);
    out->xmax = (uint32_t)strtoull(at + (*at != 0), &at, 10);
    out->running.len = 0;
    while (at[0] && at[1])
        field_put_u32(&out->running, (uint32_t)strtoull(at + 1, &at, 10));
}

bool
visibility_sees(const struct visibility *visibility, uint32_t xid)
{
    if (wf_xid_precedes(xid, visibility->xmin))
        return true;
    for (size_t at = 0; at < visibility->running.len; at += sizeof(uint32_t))
        if (wc_load_u32(visibility->running.ptr + at) == xid)
            return false;
    return wf_xid_precedes(xid, visibility->xmax);
}

bool
snapshot_parse(const char *text, struct snapshot *out)
{
    char before[24];
    char after[24];
    char *rest;
    int used = 0;
    *out = (struct snapshot){.timeline = (uint32_t)strtoul(text, &rest, 10)};
    if (sscanf(rest, "%23s %23s %n", before, after, &used) != 2 ||
        !lsn_parse(before, &out->before) || !lsn_parse(after, &out->after))
        return false;
    out->has_visibility = rest[used] != 0;
    if (out->has_visibility)
        visibility_parse(rest + used, &out->visibility);
    return true;
}

void
snapshot_release(struct snapshot *snapshot)
{
    wc_buf_free(&snapshot->visibility.running);
}

bool
snapshot_sees(const struct snapshot *snapshot, uint32_t xid, uint64_t commit_end)
{
    return commit_end <= snapshot->after &&
           (!snapshot->has_visibility || visibility_sees(&snapshot->visibility, xid));
}

bool
snapshots_see_alike(const char *a, const char *b)
{
    const char *visibility = strrchr(a, ' ');
    const char *other = strrchr(b, ' ');
    return visibility && other && visibility[1] && strcmp(visibility, other) == 0;
}
