/* The list of all decoders. */
#include "decoder.h"

/*
 * A stored table definition names a decoder by its index in these tables, taken as one list. So a
 * new decoder goes at the end of the last table, or into a new table after it.
 */
static const struct wf_decoder *const tables[] = {
    wf_scalar_decoders,   wf_numeric_decoders,    wf_datetime_decoders, wf_jsonb_decoders,
    wf_array_decoders,    wf_composite_decoders,  wf_range_decoders,    wf_geometric_decoders,
    wf_jsonpath_decoders, wf_money_decoders,      wf_object_decoders,   wf_text_search_decoders,
    wf_xml_decoders,      wf_statistics_decoders, wf_hstore_decoders,   wf_ltree_decoders,
    wf_pgvector_decoders, wf_postgis_decoders,

    wf_chkpass_decoders,  wf_cube_decoders,       wf_intarray_decoders, wf_postgis_box_decoders,
    wf_isn_decoders,      wf_seg_decoders,        wf_oid8_decoders,     wf_regdatabase_decoders,
};

const struct wf_decoder *
wf_decoder_at(size_t index)
{
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct wf_decoder *decoder = tables[i]; decoder->print; decoder++)
            if (index-- == 0)
                return decoder;
    return NULL;
}

const struct wf_decoder *
wf_decoder_find(const char *output_function, int16_t len)
{
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct wf_decoder *decoder = tables[i]; decoder->print; decoder++)
            if (decoder->len == len && strcmp(decoder->output_function, output_function) == 0)
                return decoder;
    return NULL;
}
