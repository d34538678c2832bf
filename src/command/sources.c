#include "sources.h"

#define ADDRESS(name) &(name),
static const struct source_type *const sources[] = {SOURCES(ADDRESS)};

static const struct source_type *
find(const struct settings *settings, bool may_hold_anothers_rows)
{
    const struct source_type *const *row = sources;
    while (!(*row)->recognises || !(*row)->recognises(settings) ||
           ((*row)->fill && !may_hold_anothers_rows))
        row++;
    return *row;
}

const struct source_type *
sources_find_origin(const struct settings *settings)
{
    return find(settings, false);
}

enum wc_status
sources_find_for_fetch(const struct settings *settings, const struct source_type **out,
                       struct wc_error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        if (sources[i]->check_fetch_flags)
            WC_TRY(sources[i]->check_fetch_flags(settings, err));
    *out = find(settings, true);
    return WC_OK;
}
